export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

export interface Pace {
  everyMs: number;
  /** For work that can cost the server much: once it has been slow, it is repeated only on request. */
  isCostly?: boolean;
}

const SLOW_MS = 1000;

/** Repeats `work`, less often when it is slow, and not in a hidden tab, so that watching costs the server little. */
export async function poll(
  work: () => Promise<void>,
  pace: Pace | undefined,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const start = performance.now();
    await work();
    const took = performance.now() - start;
    if (!pace || (pace.isCostly && took > SLOW_MS)) return;
    await sleep(Math.max(pace.everyMs, pace.isCostly ? 20 * took : Math.min(4 * took, 10_000)), signal);
    while (document.hidden && !signal.aborted) await sleep(250, signal);
  }
}
