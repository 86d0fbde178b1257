// How a revision does, now and over time.
import type { VNode } from "preact";

import type { Quality, Revision } from "../../api/registry";
import { newestEvents } from "../../api/routes";
import { compact, duration, plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { gather } from "../../lib/usePages";
import { link } from "../../state/route";
import { Chart } from "../../ui/Chart";
import { Await } from "../../ui/feedback";
import { Card } from "../../ui/layout";

const MAX_POINTS = 500;

const percent = (share: number): string => `${compact(share * 100)}%`;

export const revisionName = ({ id, name }: Revision): string => name ?? `Revision ${id}`;

export function statusOf({ active, quality }: Revision): string {
  if (!active) return "inactive";
  return quality?.Available === false ? "unavailable" : "active";
}

export function qualityText({ quality }: Revision): string {
  const { ResponseTime, Availability } = quality ?? {};
  const figures = [
    typeof ResponseTime === "number" && duration(ResponseTime),
    typeof Availability === "number" && `${percent(Availability)} up`,
  ];
  return figures.filter(Boolean).join(" · ");
}

interface Measure {
  time: number;
  figures: Quality;
}

async function loadMeasures(
  search: Record<string, string | number>,
  signal: AbortSignal,
): Promise<Measure[]> {
  const { items } = await gather((_, at) => newestEvents(signal, { ...search, ...at }), MAX_POINTS, signal);
  return items
    .filter(({ event }) => event.QoS)
    .map(({ time, event }) => ({ time: Date.parse(time), figures: event.QoS as unknown as Quality }))
    .sort((first, second) => first.time - second.time);
}

const PLOTS = [
  { title: "Response time", figure: "ResponseTime", colour: "--series-1", format: duration },
  { title: "Availability", figure: "Availability", colour: "--series-2", format: percent },
] as const;

export function QualityPlots({ revision }: { revision: Revision }): VNode {
  const search = { correlation: "qos", id: revision.id };
  const loaded = useLoad([revision.id], (signal) => loadMeasures(search, signal), { everyMs: 2000 });
  const plots = (measures: Measure[]): VNode => (
    <>
      {PLOTS.map(({ title, figure, colour, format }) => (
        <div key={title}>
          <h3 class="padded">{title}</h3>
          <Chart
            label={`${title}, from ${plural(measures.length, "measurement")}`}
            times={measures.map(({ time }) => time)}
            series={[
              {
                label: title,
                colour,
                values: measures.map(({ figures }) =>
                  typeof figures[figure] === "number" ? figures[figure] : null,
                ),
              },
            ]}
            format={format}
            height={150}
            leastTop={1}
          />
        </div>
      ))}
    </>
  );
  return (
    <Card title="Quality" actions={<a href={link(["events", "history"], search)}>Its events</a>}>
      <Await loaded={loaded}>
        {(measures) =>
          measures.length > 0 ? (
            plots(measures)
          ) : (
            <p class="padded muted">
              Nothing has been measured. Figures come from probes, calls and reports.
            </p>
          )
        }
      </Await>
    </Card>
  );
}
