// The server's counters, read for as long as the console is open, so that charts go on across pages.
import { batch, computed, signal } from "@preact/signals";

import { get } from "../api/http";
import type { Sink, Source, Stats } from "../api/types";
import { poll } from "../lib/polling";
import { type Reading, type Sample, sampleBetween } from "./rates";

const KEPT_MS = 5 * 60_000;
/** A rate is the mean over this many readings. */
const SMOOTHING = 5;
/** Beyond this, only the latest sample keeps its eventlets. */
const MAX_CHARTED_EVENTLETS = 500;

export const reading = signal<Reading | undefined>(undefined);
export const samples = signal<Sample[]>([]);
export const pulseError = signal<unknown>(undefined);

export const latest = computed(() => samples.value.at(-1));
export const appVersion = computed(() => reading.value?.stats.version);

let recent: Reading[] = [];

function note(next: Reading): void {
  const [first] = recent;
  if (first) {
    const sample = sampleBetween(first, next);
    if (sample.eventlets.size > MAX_CHARTED_EVENTLETS) latest.value?.eventlets.clear();
    samples.value = [
      ...samples.value.filter(({ time }) => time > sample.time - KEPT_MS && time < sample.time),
      sample,
    ];
  }
  recent = [...recent, next].slice(-SMOOTHING);
  reading.value = next;
  pulseError.value = undefined;
}

export async function takePulse(signal?: AbortSignal): Promise<void> {
  try {
    const [stats, { sources }, { sinks }] = await Promise.all([
      get<Stats>("stats", signal),
      get<{ sources: Source[] }>("sources", signal),
      get<{ sinks: Sink[] }>("sinks", signal),
    ]);
    batch(() => note({ stats, sources, sinks }));
  } catch (error) {
    if (signal?.aborted) return;
    const last = latest.value;
    if (last && !last.isGap)
      samples.value = [...samples.value, { ...last, time: last.time + 1, isGap: true }];
    recent = [];
    pulseError.value = error;
  }
}

/** Returns the way to stop. */
export function watchPulse(): () => void {
  const controller = new AbortController();
  void poll(() => takePulse(controller.signal), { everyMs: 1000 }, controller.signal);
  return () => controller.abort();
}
