import { useCallback, useEffect, useRef, useState } from "preact/hooks";

import { type Pace, poll } from "./polling";

export interface Loaded<T> {
  /** It outlasts a failure to refresh it. */
  data?: T;
  error?: unknown;
  isLoading: boolean;
  reload: () => void;
}

/** Loads anew, and forgets what it had, whenever `identity` changes. */
export function useLoad<T>(
  identity: unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  pace?: Pace,
): Loaded<T> {
  const key = JSON.stringify(identity);
  const [round, setRound] = useState(0);
  const [result, setResult] = useState<{ key?: string; round?: number; data?: T; error?: unknown }>({});
  const latest = useRef({ load, pace });
  latest.current = { load, pace };

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const once = async (): Promise<void> => {
      try {
        const data = await latest.current.load(signal);
        if (!signal.aborted) setResult({ key, round, data });
      } catch (error) {
        if (!signal.aborted)
          setResult((last) => ({ key, round, error, data: last.key === key ? last.data : undefined }));
      }
    };
    void poll(once, latest.current.pace, signal);
    return () => controller.abort();
  }, [key, round]);

  const reload = useCallback(() => setRound((last) => last + 1), []);
  return result.key === key
    ? { data: result.data, error: result.error, isLoading: result.round !== round, reload }
    : { isLoading: true, reload };
}
