import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";

import { localTime } from "../lib/format";
import type { Figure } from "../state/rates";
import { isDark } from "../state/theme";

export interface Series {
  label: string;
  /** A custom property, since a canvas knows no styles. */
  colour: string;
  values: Figure[];
}

interface Props {
  label: string;
  /** Epoch milliseconds, in order. */
  times: number[];
  series: Series[];
  format: (value: number) => string;
  height: number;
  /** A live chart starts at zero, and at least reaches this. */
  leastTop?: number;
  isStepped?: boolean;
}

const LEAST_LIVE_MS = 60_000;

function resolve(colour: string, within: HTMLElement): string {
  within.style.outlineColor = `var(${colour})`;
  return getComputedStyle(within).outlineColor;
}

function options(box: HTMLElement, props: () => Props, tip: HTMLElement): uPlot.Options {
  const { series, height, leastTop, isStepped } = props();
  const isLive = leastTop !== undefined;
  const axis = {
    stroke: resolve("--muted", box),
    font: "11px system-ui, sans-serif",
    ticks: { show: false },
  };
  const clock = (ms: number): string => localTime(ms).split("T")[1]?.slice(0, 8) ?? "";
  const tick = (ms: number, step: number): string =>
    step >= 3 * 3600e3
      ? localTime(ms).slice(5, 16).replace("T", " ")
      : clock(ms).slice(0, step >= 60e3 ? 5 : 8);
  const showTip = ({ cursor: { idx, left = 0 }, data, over }: uPlot): void => {
    tip.hidden = idx == null;
    if (idx == null) return;
    const values = series.map(({ label }, index) => {
      const value = data[index + 1]?.[idx];
      return `${label}  ${value == null ? "–" : isLive ? props().format(value) : value}`;
    });
    tip.textContent = [clock(data[0][idx] ?? 0), ...values].join("\n");
    tip.classList.toggle("left", left > over.clientWidth / 2);
  };
  return {
    width: box.clientWidth,
    height,
    ms: 1,
    padding: [10, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: {
        range: (_, first, last) => {
          if (isLive)
            return [
              Math.min(props().times[0] ?? Infinity, (props().times.at(-1) ?? Date.now()) - LEAST_LIVE_MS),
              props().times.at(-1) ?? Date.now(),
            ];
          return first < last ? [first, last] : [first - 30e3, last + 30e3];
        },
      },
      y: isLive ? { range: (_, __, most) => [0, Math.max(leastTop, most * 1.15)] } : {},
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 75,
        grid: { show: false },
        values: (_, ticks, __, ___, step) => ticks.map((ms) => tick(ms, step)),
      },
      {
        ...axis,
        size: 56,
        space: 28,
        grid: { stroke: resolve("--line", box), width: 1 },
        values: (_, ticks) => ticks.map(props().format),
      },
    ],
    series: [
      {},
      ...series.map(({ colour }, index): uPlot.Series => {
        const stroke = resolve(colour, box);
        return {
          stroke,
          width: 1.75,
          fill: index === 0 && isLive ? stroke.replace(")", ", 0.1)").replace("rgb(", "rgba(") : undefined,
          points: isLive ? { show: false } : { size: 5, fill: stroke },
          paths: isStepped ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
        };
      }),
    ],
    hooks: { setCursor: [showTip] },
  };
}

export function Chart(props: Props): VNode {
  const [box, tip, plot] = [
    useRef<HTMLDivElement>(null),
    useRef<HTMLDivElement>(null),
    useRef<uPlot | null>(null),
  ];
  const latest = useRef(props);
  latest.current = props;
  const look = JSON.stringify([isDark.value, props.isStepped, props.series.map(({ label }) => label)]);

  useEffect(() => {
    const element = box.current;
    if (!element || !tip.current) return;
    const chart = (plot.current = new uPlot(
      options(element, () => latest.current, tip.current),
      [[]],
      element,
    ));
    const resizing = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: latest.current.height }),
    );
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      chart.destroy();
    };
  }, [box, tip, plot, look]);
  useEffect(() => plot.current?.setData([props.times, ...props.series.map(({ values }) => values)]));

  return (
    <div class="chart" role="img" aria-label={props.label} style={{ height: `${props.height}px` }}>
      <div ref={box} />
      <div ref={tip} class="chart-tip" hidden />
    </div>
  );
}

export function Sparkline({ values }: { values: Figure[] }): VNode {
  const recent = values.slice(-60);
  const top = Math.max(1e-9, ...recent.map((value) => value ?? 0)) * 1.1;
  const points = recent.map(
    (value, index) => `${61 - recent.length + index},${17 - (16 * (value ?? 0)) / top}`,
  );
  return (
    <svg class="sparkline" viewBox="0 0 61 18" aria-hidden="true">
      <polyline points={points.join(" ")} />
    </svg>
  );
}
