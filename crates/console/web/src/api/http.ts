import { signal } from "@preact/signals";

import { stored } from "../lib/storage";
import { parse } from "./json";

export type Query = Record<string, string | number | boolean | null | undefined>;

export interface Options {
  query?: Query;
  body?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Its status is 0 if the server did not answer. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof Problem && statuses.includes(error.status);

export const token = signal(stored("tab").get("token") ?? stored("device").get("token"));
/** Whether the server has refused the token, or the lack of one. */
export const isRefused = signal(false);

export function queryText(query: Query): string {
  const given = Object.entries(query).filter(
    ([, value]) => value !== undefined && value !== null && value !== false,
  );
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/** Paths are relative, so that a proxy can serve the console under a prefix. */
export async function send(
  method: string,
  path: string,
  { query = {}, body, headers, signal }: Options = {},
): Promise<Response> {
  const bearer: Record<string, string> = token.value ? { authorization: `Bearer ${token.value}` } : {};
  const request = { method, body, signal, headers: { ...bearer, ...headers }, cache: "no-store" } as const;
  const response = await fetch(`v1/${path}${queryText(query)}`, request).catch(() => {
    signal?.throwIfAborted();
    throw new Problem(0, "The server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && !headers?.authorization) isRefused.value = true;
  const problem = (await response.json().catch(() => null)) as { detail?: string } | null;
  throw new Problem(
    response.status,
    problem?.detail ?? `The server answered with status ${response.status}.`,
  );
}

export async function call<T>(method: string, path: string, options?: Options): Promise<T> {
  return parse<T>((await (await send(method, path, options)).text()) || "null");
}

export const get = <T>(path: string, signal?: AbortSignal, query?: Query): Promise<T> =>
  call<T>("GET", path, { signal, query });
