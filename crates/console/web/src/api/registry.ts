import { call } from "./http";
import type { Fields } from "./json";

export interface Quality {
  ResponseTime: number | null;
  Availability: number | null;
  Available: boolean;
}

export interface Revision {
  id: number;
  name: string | null;
  active: boolean;
  endpoint: string | null;
  probe: { every: string } | null;
  metadata: Fields;
  parents: number[];
  branch: string;
  tags: string[];
  published: string;
  protocol: string | null;
  operations: string[];
  quality: Quality | null;
}

export interface Service {
  id: number;
  name: string;
  description: string | null;
  owner: { name: string; company: string | null } | null;
  category: { name: string } | null;
  active: boolean;
  metadata: Fields;
  kind: "service" | "eventlet";
  revisions: Revision[];
}

export interface Subscription {
  id: string;
  name?: string | null;
  owner?: string | null;
  filter?: string;
  epl?: string;
  delivery: { mode: string; url?: string; to?: string; secret?: string | null };
  expires?: string | null;
  status: string;
  delivered: number;
  waiting: number;
  error?: string | null;
  end?: { detail: string } | null;
}

/** Empty fields of a form are left out. */
export function sendJson<T>(method: string, path: string, body: object): Promise<T> {
  return call<T>(method, path, {
    body: JSON.stringify(body, (_, value: unknown) => (value === "" ? undefined : value)),
  });
}
