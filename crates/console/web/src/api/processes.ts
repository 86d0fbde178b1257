// Processes, their tokens, and their user tasks.
import type { Fields, Json } from "./json";

export interface Process {
  name: string;
  title: string;
  file: string;
  instances: number;
}
export interface Tokens {
  tokens: Record<string, number>;
  counted: number;
  complete: boolean;
}
export interface Task {
  task: string;
  name: string;
  token: number;
  since: string;
  fields: { name: string; type: string }[];
}
export interface TasksOfInstance {
  key: Json;
  variables: Fields;
  tasks: Task[];
}
/** The state of an instance. */
export interface Progress {
  at: string[];
  passed: string[];
  variables: Fields;
}

export const processPath = (name: string): string => `processes/${encodeURIComponent(name)}`;
