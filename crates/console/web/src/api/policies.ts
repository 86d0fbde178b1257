// Policies, their model, and the map of what they know.
import type { Fields } from "./json";

export interface Outline {
  name: string;
  file: string;
  line: number;
  text: string;
  explanation: string;
  similar: { name: string; file: string; text: string; shared: string[] }[];
  conflicts: string[];
}
export interface Firing {
  time: string;
  binding: Fields;
  facts: string[];
}
export interface Policy extends Outline {
  status: string;
  /** Null until an event has reached it. */
  statistics: { fired: number; holding: number; known: number; updates: number; recent: Firing[] } | null;
}

export interface Attribute {
  name: string;
  kind: string;
  unit: string | null;
  values: string[];
}
export interface Model {
  concepts: { name: string; attributes: Attribute[] }[];
  relationships: { name: string; parameter: string | null }[];
  actions: string[];
}

export type Point = [number, number];
export type Place =
  { x: number; y: number } | { x1: number; y1: number; x2: number; y2: number; rings: Point[][] };
export interface Entity {
  key: Fields[string];
  place: Place;
  attributes: Fields;
  /** Those whose situation it is in. */
  policies: string[];
}
export interface Layer {
  concept: string;
  attribute: string;
  kind: "point" | "area";
  geographic: boolean;
  total: number;
  entities: Entity[];
}
