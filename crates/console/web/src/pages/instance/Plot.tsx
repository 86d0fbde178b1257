import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import { type Fields, isExact, leaves } from "../../api/json";
import type { Step } from "../../api/types";
import { compact } from "../../lib/format";
import { route, setQuery } from "../../state/route";
import { Chart } from "../../ui/Chart";
import { typeOf } from "../../ui/events";
import { Card, Options } from "../../ui/layout";

const GROUPS = [
  ["event", "Of its events"],
  ["state", "Of its state"],
  ["published", "Of what it published"],
] as const;

interface Curve {
  group: string;
  label: string;
  times: number[];
  values: number[];
}

/** Each numeric attribute, by the name that a link gives it. */
function curvesOf(steps: Step[]): Map<string, Curve> {
  const curves = new Map<string, Curve>();
  const note = (time: string, group: string, prefix: string, fields: Fields): void => {
    for (const [label, value] of leaves(fields, prefix)) {
      const number = isExact(value) ? Number(value.rawJSON) : value;
      if (typeof number !== "number" || !Number.isFinite(number)) continue;
      const curve = curves.get(`${group}.${label}`) ?? { group, label, times: [], values: [] };
      curves.set(`${group}.${label}`, curve);
      curve.times.push(Date.parse(time));
      curve.values.push(number);
    }
  };
  for (const { time, event, changes, published } of steps) {
    if (event) note(time, "event", "", { ...event, time: null });
    note(
      time,
      "state",
      "",
      Object.fromEntries(Object.entries(changes).map(([name, { to }]) => [name, to ?? null])),
    );
    published.forEach((each) => note(time, "published", `${typeOf(each)}.`, each));
  }
  // State holds until it changes.
  const end = Date.parse(steps.at(-1)?.time ?? "");
  for (const { group, times, values } of curves.values()) {
    if (group !== "state" || times.at(-1) === end) continue;
    times.push(end);
    values.push(values.at(-1) ?? 0);
  }
  return curves;
}

const tick = (value: number): string =>
  Math.abs(value) < 1e5 ? String(Number(value.toPrecision(6))) : compact(value);

export function Plot({ steps }: { steps: Step[] }): VNode | null {
  const curves = useMemo(() => curvesOf(steps), [steps]);
  const all = [...curves];
  const byDefault = (): [string, Curve] | undefined => {
    const varying = all.filter(([, { values }]) => new Set(values).size > 1);
    return varying.find(([, { group }]) => group === "event") ?? varying[0] ?? all[0];
  };
  const [chosen, curve] = all.find(([name]) => name === route.value.query.plot) ?? byDefault() ?? [];
  if (!curve) return null;
  const choice = (
    <select
      aria-label="Attribute to plot"
      onChange={(event) => setQuery({ plot: event.currentTarget.value })}
    >
      {GROUPS.map(([group, title]) => {
        const choices = all
          .filter(([, each]) => each.group === group)
          .map(([name, { label }]) => [name, label] as const);
        return (
          choices.length > 0 && (
            <optgroup key={group} label={title}>
              <Options choices={choices} chosen={chosen} />
            </optgroup>
          )
        );
      })}
    </select>
  );
  const range = `from ${Math.min(...curve.values.slice(-50_000))} to ${Math.max(...curve.values.slice(-50_000))}`;
  return (
    <Card title="Plot" actions={choice}>
      <Chart
        label={`${curve.label}, ${range}`}
        times={curve.times}
        series={[{ ...curve, colour: "--series-1" }]}
        format={tick}
        height={190}
        isStepped={curve.group === "state"}
      />
    </Card>
  );
}
