// The routes that more than one page uses, or that take care to call.
import { type Query, call, get } from "./http";
import type { BusEvent, Clock, EventDetails, Eventlet, Files } from "./types";

export interface Page<T> {
  items: T[];
  next: string | null;
}

export async function getPage<T>(
  path: string,
  member: string,
  signal: AbortSignal,
  query: Query,
): Promise<Page<T>> {
  const reply = await get<Record<string, unknown>>(path, signal, query);
  return { items: reply[member] as T[], next: reply.next as string | null };
}

export const eventletPath = (name: string): string => `eventlets/${encodeURIComponent(name)}`;

export interface Address {
  eventlet: string;
  key: string;
}

/** The key goes in the query: a browser would take the key `..` out of a path, and command the whole eventlet. */
export function callInstance<T>(
  method: string,
  { eventlet, key }: Address,
  rest = "",
  options: { query?: Query; body?: string; signal?: AbortSignal } = {},
): Promise<T> {
  return call<T>(method, `${eventletPath(eventlet)}/instances/-${rest}`, {
    ...options,
    query: { ...options.query, keyText: key },
  });
}

export const listEventlets = async (signal: AbortSignal): Promise<Eventlet[]> =>
  (await get<{ eventlets: Eventlet[] }>("eventlets", signal)).eventlets;

/** With a `rank`, the best come first instead, on one page. */
export const newestEvents = (signal: AbortSignal, query: Query): Promise<Page<EventDetails>> =>
  getPage<EventDetails>("events", "events", signal, {
    ...query,
    order: query.rank ? null : "newest",
    details: true,
  });

export const getEvent = (id: string, signal: AbortSignal): Promise<EventDetails> =>
  get(`events/${encodeURIComponent(id)}`, signal);

/** The id of the event that caused this one, unless a timer, an expiry or a command did. */
export const causeId = ({ $cause }: BusEvent): string | undefined =>
  $cause && /^\d+-\d+$/.test($cause) ? $cause : undefined;

/** The engine's time, which on an event clock is not the time of day. */
export async function engineTime(signal: AbortSignal): Promise<number | undefined> {
  const { time } = await get<Clock>("clock", signal);
  return time ? Date.parse(time) : undefined;
}

export const appBody = (files: Files): { body: string; headers: Record<string, string> } => ({
  body: JSON.stringify({ files }),
  headers: { "content-type": "application/json" },
});
