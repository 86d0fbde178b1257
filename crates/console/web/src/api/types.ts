// The replies that the console reads. /openapi.json describes them.
import type { Fields, Json } from "./json";

export type Role = "publish" | "read" | "admin";
export interface Access {
  token: string | null;
  roles: Role[];
  types: string[] | null;
}
export interface Clock {
  clock: "arrival" | "event";
  time: string | null;
}

export type BusEvent = Fields & { $id: string; $cause?: string };
export interface EventDetails {
  event: BusEvent;
  time: string;
  kind: "received" | "published";
  eventlet?: string;
  key?: Json;
}
export interface Receipt {
  accepted: number;
  late: number;
  warnings: string[];
  rejected: { id: string; line: number; error: string }[];
}

export interface Validity {
  timeout?: string;
  rate?: string;
  at?: string;
  until?: string;
}
export interface Eventlet {
  /** What it was generated for. */
  partOf?: string;
  name: string;
  status: "active" | "paused" | "closed";
  file: string | null;
  filter: string;
  key: string[];
  validity: Validity;
  delivery: string;
  publishes: string[] | null;
  instances: number;
  paused: number;
  waiting: number;
  kept: number;
  keyless: number;
  source?: string | null;
}
export interface Instance {
  key: Json;
  status: string;
  state: Json;
  params: Fields;
  validity: Validity;
  expires: string | null;
  timers: Record<string, string>;
  kept: number;
  waitingFor: string[];
}
export type Command = "pause" | "resume" | "complete";
export interface Step {
  time: string;
  hook: string;
  event?: BusEvent;
  changes: Record<string, { from?: Json; to?: Json }>;
  published: BusEvent[];
  error?: string;
  waitsFor?: string[];
}
export interface Trace {
  steps: Step[];
  omitted: number;
  since: string | null;
}

export interface DeadLetter {
  id: string;
  time: string;
  error: string;
  at?: string;
  eventlet?: string;
  hook?: string;
  key?: Json;
  event?: BusEvent;
  raw?: string;
  rawBase64?: string;
}

export interface EventletStats {
  name: string;
  instances: number;
  kept: number;
  events: number;
  published: number;
  deadLetters: number;
  latency?: number[];
}
export interface Stats {
  time: string;
  version: number;
  nodes: number | null;
  received: number;
  unreadable: number;
  lagMs: number;
  latencyBoundsMs: number[];
  eventlets: EventletStats[];
}
export interface Source {
  name: string;
  node?: string;
  connected: boolean;
  messages: number;
  error: string | null;
}
export interface Sink {
  name: string;
  node?: string;
  lagBytes: number;
  delivered: number;
  error: string | null;
}
export interface Cluster {
  name: string;
  nodes: { name: string; url: string; status: string; answering: boolean; partitions: number[] }[];
  partitions: {
    partition: number;
    node: string | null;
    movingTo: string | null;
    lagBytes: number;
    lagMs: number;
  }[];
}
export interface Part {
  kind: "http" | "source" | "eventlet" | "sink" | "output";
  name: string;
}
export interface Network {
  parts: Part[];
  links: { from: number; to: number; types: string[] }[];
}

export type FileContent = string | { base64: string };
export type Files = Record<string, FileContent>;
export interface DeployedApp {
  version: number;
  files: Files;
}
export interface Finding {
  message: string;
  file?: string;
  line?: number;
  column?: number;
}
export interface Findings {
  errors: Finding[];
  warnings: Finding[];
}
export interface Deployment {
  version: number;
  added: string[];
  changed: string[];
  removed: string[];
  migrated: Record<string, number>;
  warnings: string[];
}
export interface Versions {
  current: number;
  versions: { version: number; time: string; eventlets: string[] }[];
}
export interface Comparison {
  same: number;
  removed: number;
  added: number;
  differences: { change: "added" | "removed"; event: Fields }[];
  deadLetters: number;
  errors: string[];
  since: string | null;
}
