import type { VNode } from "preact";

import { duration, plural, rate, compact } from "../lib/format";
import { samples } from "../state/pulse";
import type { Figure, Load, Sample } from "../state/rates";
import { Chart } from "./Chart";

type Line = [label: string, colour: string, read: (sample: Sample) => Figure | undefined];

interface Props {
  title: string;
  about: string;
  lines: Line[];
  format: (value: number) => string;
  tick?: (value: number) => string;
  leastTop: number;
  height: number;
}

function LiveChart({ title, about, lines, format, tick = format, leastTop, height }: Props): VNode {
  const series = lines.map(([label, colour, read]) => ({
    label,
    colour,
    values: samples.value.map((sample) => (sample.isGap ? null : (read(sample) ?? null))),
  }));
  return (
    <section class="card live-chart" aria-label={title}>
      <h2 title={about}>{title}</h2>
      <div class="figures">
        {series.map(({ label, colour, values }) => {
          const value = values.at(-1);
          return (
            <p key={label}>
              <strong>{value == null ? "–" : format(value)}</strong>{" "}
              <span>
                <i style={{ background: `var(${colour})` }} />
                {label}
              </span>
            </p>
          );
        })}
      </div>
      <Chart
        label={`${title} in the last minutes`}
        times={samples.value.map(({ time }) => time)}
        series={series}
        format={tick}
        leastTop={leastTop}
        height={height}
      />
    </section>
  );
}

/** Of one eventlet, or else of the whole server. */
export function LiveCharts({ eventlet }: { eventlet?: string }): VNode {
  const isWhole = eventlet === undefined;
  const of = (name: keyof Load) => (sample: Sample) =>
    (isWhole ? sample : sample.eventlets.get(eventlet))?.[name];
  const height = isWhole ? 150 : 84;
  const perSecond = { format: rate, tick: compact, leastTop: 1, height };
  return (
    <div class="live-charts">
      <LiveChart
        title="Throughput"
        about="Events a second"
        {...perSecond}
        lines={[
          ["received", "--series-1", of("events")],
          ["published", "--series-2", of("published")],
        ]}
      />
      <LiveChart
        title="Latency"
        about="From queueing an event until its effects are durable"
        format={duration}
        leastTop={4}
        height={height}
        lines={[
          ["median", "--series-1", of("p50")],
          ["p99", "--series-2", of("p99")],
        ]}
      />
      {isWhole ? (
        <LiveChart
          title="Lag"
          about="How long the oldest unhandled event has waited"
          format={duration}
          leastTop={100}
          height={height}
          lines={[["behind", "--series-1", ({ lagMs }) => lagMs]]}
        />
      ) : (
        <LiveChart
          title="Lag"
          about="Events that are kept for paused or waiting instances"
          format={(kept) => plural(kept, "event")}
          tick={compact}
          leastTop={2}
          height={height}
          lines={[["kept", "--series-1", ({ eventlets }) => eventlets.get(eventlet)?.kept]]}
        />
      )}
      <LiveChart
        title="Errors"
        about="Failed hooks and unreadable records a second"
        {...perSecond}
        lines={[["dead letters", "--bad", of("errors")]]}
      />
    </div>
  );
}
