import { type Address, callInstance, engineTime } from "../../api/routes";
import type { Trace } from "../../api/types";
import { type Loaded, useLoad } from "../../lib/useLoad";
import { route } from "../../state/route";

export const HOUR = 3600e3;
export const SPANS = [
  ["1", "1 hour"],
  ["24", "24 hours"],
  ["all", "All history"],
] as const;
const MAX_STEPS = 1000;

export interface Period extends Trace {
  span: string;
}

/** The start of a span that ends at `end`. */
export function startOf(span: string, end: number | undefined): number | undefined {
  return Number(span) > 0 && end !== undefined ? end - Number(span) * HOUR : undefined;
}

/** A trace costs the server as much as the history it covers, so it looks further back only if it finds nothing. */
export function useTrace(address: Address): Loaded<Period> {
  const { span: chosen, until } = route.value.query;
  const load = async (signal: AbortSignal): Promise<Period> => {
    const to = until === undefined ? undefined : Date.parse(until) + 1;
    const end = to ?? (await engineTime(signal));
    const within = async (span: string): Promise<Period> => {
      const query = { from: startOf(span, end), to, limit: MAX_STEPS };
      return { span, ...(await callInstance<Trace>("GET", address, "/trace", { signal, query })) };
    };
    let period = await within(chosen ?? "1");
    for (const [span] of chosen ? [] : SPANS.slice(1))
      if (period.steps.length === 0) period = await within(span);
    return period;
  };
  return useLoad([chosen, until], load, until === undefined ? { everyMs: 2000, isCostly: true } : undefined);
}
