import { MapPinOff, Maximize, ZoomIn, ZoomOut } from "lucide-preact";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { get } from "../../api/http";
import type { Entity, Layer, Point } from "../../api/policies";
import { clip, count } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { Await, Empty } from "../../ui/feedback";
import { Card } from "../../ui/layout";
import { type Viewport, cornersOf, fit, moved, toPixels, windowOf, zoomed } from "./viewport";

const HEIGHT = 380;
/** With more than these, only those in a situation have their names shown. */
const MAX_LABELS = 60;
const ARROWS: Partial<Record<string, Point>> = {
  ArrowLeft: [60, 0],
  ArrowRight: [-60, 0],
  ArrowUp: [0, 60],
  ArrowDown: [0, -60],
};

const text = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

interface MarkProps {
  layer: Layer;
  entity: Entity;
  project: (point: Point) => Point;
}

function Mark({ layer, entity: { key, place, attributes, policies }, project }: MarkProps): VNode {
  const [[west], [, north]] = cornersOf(place);
  const [x, y] = project([west, north]);
  const about = [
    `${layer.concept} ${text(key)}`,
    ...Object.entries(attributes).map(([name, value]) => `${name}: ${text(value)}`),
    ...policies.map((name) => `in the situation of ${name}`),
  ];
  const isLabelled = policies.length > 0 || layer.entities.length <= MAX_LABELS;
  return (
    <g class={policies.length > 0 ? `${layer.kind} involved` : layer.kind}>
      <title>{about.join("\n")}</title>
      {"rings" in place ? (
        <path d={place.rings.map((ring) => `M${ring.map(project).join("L")}Z`).join("")} />
      ) : (
        <circle cx={x} cy={y} r={policies.length > 0 ? 7 : 4.5} />
      )}
      {isLabelled && (
        <text x={x + 10} y={y + ("rings" in place ? 18 : 4)}>
          {clip(text(key), 24)}
        </text>
      )}
    </g>
  );
}

/** `look` is told the window that the user has chosen, if any. */
function Canvas({ layers, look }: { layers: Layer[]; look: (window?: string) => void }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(600);
  const [chosen, setChosen] = useState<Viewport | undefined>(undefined);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width || 600));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  const size: Point = [width, HEIGHT];
  const viewport = chosen ?? fit(layers, size);
  const choose = (next?: Viewport): void => {
    setChosen(next);
    look(next && windowOf(next, size));
  };
  const project = (point: Point): Point => toPixels(viewport, size, point);
  const tools = [
    ["Zoom in", ZoomIn, zoomed(viewport, 1.6)],
    ["Zoom out", ZoomOut, zoomed(viewport, 1 / 1.6)],
    ["Show all", Maximize, undefined],
  ] as const;
  return (
    <div ref={box} class="map">
      <svg
        height={HEIGHT}
        role="img"
        aria-label="Areas and entities. Drag, or use the arrow keys, to move."
        tabIndex={0}
        onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={({ buttons, movementX, movementY }) =>
          buttons === 1 && choose(moved(viewport, [movementX, movementY]))
        }
        onKeyDown={(event) => {
          const step = ARROWS[event.key];
          if (!step) return;
          event.preventDefault();
          choose(moved(viewport, step));
        }}
      >
        {[...layers]
          .sort((first, second) => first.kind.localeCompare(second.kind))
          .map((layer) => (
            <g key={`${layer.concept}.${layer.attribute}`}>
              {layer.entities.map((entity) => (
                <Mark key={text(entity.key)} layer={layer} entity={entity} project={project} />
              ))}
            </g>
          ))}
      </svg>
      <div class="map-tools">
        {tools.map(([label, Icon, next]) => (
          <button key={label} class="icon" aria-label={label} title={label} onClick={() => choose(next)}>
            <Icon />
          </button>
        ))}
      </div>
    </div>
  );
}

const tally = ({ concept, entities, total }: Layer): string =>
  `${concept}: ${entities.length < total ? `${count(entities.length)} of ` : ""}${count(total)}`;

function Chart({ geographic }: { geographic: boolean }): VNode {
  const window = useRef<string | undefined>(undefined);
  const map = useLoad(
    [geographic],
    async (signal) =>
      (await get<{ layers: Layer[] }>("map", signal, { window: window.current })).layers.filter(
        (layer) => layer.geographic === geographic,
      ),
    { everyMs: 1000 },
  );
  return (
    <Await loaded={map}>
      {(layers) => (
        <>
          <Canvas layers={layers} look={(next) => (window.current = next)} />
          <div class="card-foot">
            <span>{layers.map(tally).join(" · ")}</span>
            <span>Large and red: in the situation of a policy</span>
          </div>
        </>
      )}
    </Await>
  );
}

/** Metres and degrees cannot share a map, so a model with both gets two. */
export function LiveMap({ version }: { version?: number }): VNode {
  const spaces = useLoad([version], async (signal) => {
    const { layers } = await get<{ layers: Layer[] }>("map", signal, { limit: 1 });
    return [...new Set(layers.map(({ geographic }) => geographic))];
  });
  return (
    <Card title="Map">
      <Await loaded={spaces}>
        {(all) =>
          all.length === 0 ? (
            <Empty Icon={MapPinOff} title="The model has no points or areas" />
          ) : (
            all.map((geographic) => <Chart key={geographic} geographic={geographic} />)
          )
        }
      </Await>
    </Card>
  );
}
