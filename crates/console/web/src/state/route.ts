// Every view has a link: its place is in the URL's fragment.
import { signal } from "@preact/signals";

import { type Query, queryText } from "../api/http";
import type { Address } from "../api/routes";

export interface Route {
  path: string[];
  query: Partial<Record<string, string>>;
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function current(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return {
    path: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

export const route = signal(current());
addEventListener("hashchange", () => (route.value = current()));

export const link = (path: string[], query: Query = {}): string =>
  `#/${path.map(encodeURIComponent).join("/")}${queryText(query)}`;

export const eventletLink = (name: string, query?: Query): string => link(["eventlets", name], query);
export const instanceLink = ({ eventlet, key }: Address, query?: Query): string =>
  link(["eventlets", eventlet, "instance"], { key, ...query });

export function go(target: string): void {
  location.hash = target;
}

/** Changes the view's parameters. An empty one is dropped. */
export function setQuery(changes: Record<string, string | undefined>): void {
  const dropEmpty = Object.entries(changes).map(([name, value]) => [name, value || undefined] as const);
  go(link(route.value.path, { ...route.value.query, ...Object.fromEntries(dropEmpty) }));
}
