// The sensors that the app's knowledge base describes.
import { get } from "./http";

export interface Sensor {
  sensor: string;
  label: string;
  observes: string[];
  at: string[];
  position?: [number, number];
  distance?: number;
  filter: string;
  attributes: string[];
  readBy: string[];
  subscription?: { subscribed: boolean; error: string | null };
}
export interface Sensors {
  sensors: Sensor[];
  found: number;
  described: number;
}

export const findSensors = (signal: AbortSignal, search: Record<string, string>): Promise<Sensors> =>
  get<Sensors>(
    "sensors",
    signal,
    Object.fromEntries(Object.entries(search).filter(([, text]) => text.trim())),
  );
