import { expect, test } from "@playwright/test";

import { percentile, sampleBetween } from "../src/state/rates";

test("a percentile is placed within its bucket", () => {
  expect([0.25, 0.75].map((share) => percentile([10, 0, 10, 0], [1, 2, 4], share))).toEqual([0.5, 3]);
  expect(percentile([0, 0, 0, 5], [1, 2, 4], 0.5)).toBe(4);
  expect(percentile([0, 0, 0, 0], [1, 2, 4], 0.5)).toBeNull();
});

test("rates come from differences, and a restart is a gap", () => {
  const at = (second: number, received: number) => ({
    sources: [],
    sinks: [],
    stats: {
      ...{
        time: new Date(second * 1000).toISOString(),
        version: 1,
        nodes: null,
        received,
        unreadable: 0,
        lagMs: 0,
        latencyBoundsMs: [1],
      },
      eventlets: [
        {
          name: "A",
          instances: 1,
          kept: 0,
          events: received,
          published: 2 * received,
          deadLetters: 0,
          latency: [received, 0],
        },
      ],
    },
  });
  expect(sampleBetween(at(1, 100), at(5, 140))).toMatchObject({
    events: 10,
    published: 20,
    errors: 0,
    p50: 0.5,
  });
  expect(sampleBetween(at(1, 100), at(5, 3))).toMatchObject({ events: null, p50: null });
});
