const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number): string => whole.format(value);
export const compact = (value: number): string =>
  brief.format(Math.abs(value) < 10 ? Math.round(value * 100) / 100 : value);
export const plural = (value: number, noun: string): string =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const rate = (value: number | null | undefined): string =>
  value == null ? "–" : `${value > 0 && value < 0.1 ? "<0.1" : brief.format(Math.round(value * 10) / 10)}/s`;

function scaled(value: number, units: [string, number][]): string {
  const [unit, size] = units.findLast(([, each]) => value >= each) ?? units[0] ?? ["", 1];
  return `${Number((value / size).toFixed(value / size < 10 ? 1 : 0))} ${unit}`;
}

export const duration = (ms: number | null | undefined): string =>
  ms == null
    ? "–"
    : scaled(ms, [
        ["ms", 1],
        ["s", 1e3],
        ["min", 60e3],
        ["h", 3600e3],
        ["d", 86400e3],
      ]);

export const bytes = (size: number): string =>
  scaled(size, [
    ["B", 1],
    ["KiB", 2 ** 10],
    ["MiB", 2 ** 20],
    ["GiB", 2 ** 30],
  ]);

export const relative = (ms: number): string => (ms >= 0 ? `in ${duration(ms)}` : `${duration(-ms)} ago`);

/** As `2026-01-31T12:00:00.000`, in the browser's time zone. */
export function localTime(ms: number): string {
  return new Date(ms - new Date(ms).getTimezoneOffset() * 60e3).toISOString().slice(0, -1);
}

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;

/** The server's messages start in lower case. */
export function sentence(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}
