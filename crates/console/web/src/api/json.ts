// JSON in which no number loses a digit.

/** A number that a double cannot hold, kept as its text. */
export interface Exact {
  readonly rawJSON: string;
}
export type Json = null | boolean | number | string | Exact | Json[] | Fields;
export interface Fields {
  [name: string]: Json;
}

declare global {
  interface JSON {
    rawJSON(text: string): Exact;
    isRawJSON(value: unknown): boolean;
  }
}

const MAY_BE_LONG = /[\d.]{16}|\d[eE][+-]?\d/;

export function parse<T = Json>(text: string): T {
  const keepDigits = (_: string, value: unknown, { source = "" }: { source?: string } = {}): unknown =>
    typeof value === "number" && String(value) !== source && MAY_BE_LONG.test(source)
      ? JSON.rawJSON(source)
      : value;
  return JSON.parse(text, MAY_BE_LONG.test(text) ? keepDigits : undefined) as T;
}

export const isExact = (value: unknown): value is Exact => JSON.isRawJSON(value);

export const isFields = (value: Json | undefined): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isExact(value);

/** Text as it is, and anything else as JSON. */
export const plain = (value: Json): string => (typeof value === "string" ? value : JSON.stringify(value));

/** The values within nested objects, each under its dotted path. */
export function leaves(fields: Fields, prefix = ""): [string, Json][] {
  return Object.entries(fields).flatMap(([name, value]): [string, Json][] =>
    isFields(value) && Object.keys(value).length > 0
      ? leaves(value, `${prefix}${name}.`)
      : [[prefix + name, value]],
  );
}

/** How routes and links name an instance. */
export const keyText = (key: Json): string => (key === null ? "-" : plain(key));
