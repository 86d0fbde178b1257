// Works out rates and percentiles from two readings of the server's counters.
import type { EventletStats, Sink, Source, Stats } from "../api/types";

export interface Reading {
  stats: Stats;
  sources: Source[];
  sinks: Sink[];
}

/** `null` is not known. */
export type Figure = number | null;

export interface Load {
  events: Figure;
  published: Figure;
  errors: Figure;
  p50: Figure;
  p99: Figure;
}

export interface Sample extends Load {
  time: number;
  lagMs: number;
  /** It only breaks the lines, where the server did not answer. */
  isGap?: boolean;
  eventlets: Map<string, Load & { kept: number }>;
  sources: Map<string, Figure>;
  sinks: Map<string, Figure>;
}

/** It takes the times to be spread evenly within their bucket. */
export function percentile(counts: number[], bounds: number[], share: number): Figure {
  let rank = share * counts.reduce((sum, each) => sum + each, 0);
  for (const [bucket, inBucket] of counts.entries()) {
    if (inBucket > 0 && rank <= inBucket) {
      const lower = bounds[bucket - 1] ?? 0;
      return lower + (((bounds[bucket] ?? lower) - lower) * rank) / inBucket;
    }
    rank -= inBucket;
  }
  return null;
}

const byName = <T extends { name: string }>(all: T[]): Map<string, T> =>
  new Map(all.map((each) => [each.name, each]));

export function sampleBetween(earlier: Reading, later: Reading): Sample {
  const time = Date.parse(later.stats.time);
  const seconds = (time - Date.parse(earlier.stats.time)) / 1000;
  // A counter falls when a server starts again, or a partition moves.
  const pace = (from = 0, to = 0): Figure => (seconds > 0 && to >= from ? (to - from) / seconds : null);
  const bounds = later.stats.latencyBoundsMs;
  const percentiles = (counts: number[]): Pick<Load, "p50" | "p99"> => ({
    p50: percentile(counts, bounds, 0.5),
    p99: percentile(counts, bounds, 0.99),
  });

  const [before, allCounts] = [byName(earlier.stats.eventlets), [0, ...bounds].map(() => 0)];
  const total = { published: 0, errors: pace(earlier.stats.unreadable, later.stats.unreadable) ?? 0 };
  const loadOf = (now: EventletStats): Load & { kept: number } => {
    const then = before.get(now.name);
    const counts = (now.latency ?? []).map((each, bucket) =>
      Math.max(0, each - (then?.latency?.[bucket] ?? 0)),
    );
    counts.forEach((each, bucket) => (allCounts[bucket] = (allCounts[bucket] ?? 0) + each));
    const [published, errors] = [
      pace(then?.published, now.published),
      pace(then?.deadLetters, now.deadLetters),
    ];
    total.published += published ?? 0;
    total.errors += errors ?? 0;
    return {
      events: pace(then?.events, now.events),
      published,
      errors,
      kept: now.kept,
      ...percentiles(counts),
    };
  };
  const eventlets = new Map(later.stats.eventlets.map((each) => [each.name, loadOf(each)]));
  const [sources, sinks] = [byName(earlier.sources), byName(earlier.sinks)];
  return {
    time,
    events: pace(earlier.stats.received, later.stats.received),
    ...total,
    ...percentiles(allCounts),
    lagMs: later.stats.lagMs,
    eventlets,
    sources: new Map(
      later.sources.map(({ name, messages }) => [name, pace(sources.get(name)?.messages, messages)]),
    ),
    sinks: new Map(
      later.sinks.map(({ name, delivered }) => [name, pace(sinks.get(name)?.delivered, delivered)]),
    ),
  };
}
