import { Graph, layout } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import type { Revision, Service } from "../../api/registry";
import { clip } from "../../lib/format";
import { link } from "../../state/route";
import { ArrowHead, type Point, curve } from "../../ui/wires";
import { qualityText, revisionName, statusOf } from "./quality";

const BOX = { width: 176, height: 76 };

function arrange(revisions: Revision[]): { width: number; height: number; places: Point[]; wires: string[] } {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 20, ranksep: 44, marginx: 4, marginy: 4 });
  revisions.forEach(({ id }) => graph.setNode(String(id), { ...BOX }));
  // The oldest revisions of an eventlet are dropped, and may still be named as parents.
  const edges = revisions.flatMap(({ id, parents }) =>
    parents
      .map((parent) => [String(parent), String(id)] as const)
      .filter(([parent]) => graph.hasNode(parent)),
  );
  edges.forEach(([from, to]) => graph.setEdge(from, to, {}));
  layout(graph);
  const side = (id: string, sign: number): Point => {
    const { x, y } = graph.node(id) as Point;
    return { x: x + (sign * BOX.width) / 2, y };
  };
  const wire = ([from, to]: readonly [string, string]): string => {
    const { points } = graph.edge(from, to) as { points: Point[] };
    return curve([side(from, 1), ...points.slice(2, -2), side(to, -1)]);
  };
  const { width, height } = graph.graph() as { width: number; height: number };
  return { width, height, places: revisions.map(({ id }) => side(String(id), -1)), wires: edges.map(wire) };
}

export function RevisionGraph({
  service: { id, revisions },
  chosen,
}: {
  service: Service;
  chosen: Revision;
}): VNode {
  const shape = JSON.stringify(revisions.map((revision) => [revision.id, revision.parents]));
  // eslint-disable-next-line react-hooks/exhaustive-deps -- figures change at each poll, and the layout does not
  const { width, height, places, wires } = useMemo(() => arrange(revisions), [shape]);
  const box = (revision: Revision, index: number): VNode => {
    const [{ x = 0, y = 0 } = {}, name, status] = [places[index], revisionName(revision), statusOf(revision)];
    const about = [revision.branch, ...revision.tags].join(", ");
    const figures = (status === "active" && qualityText(revision)) || status;
    return (
      <a
        key={revision.id}
        href={link(["services", String(id)], { revision: revision.id })}
        class={`part ${status === "unavailable" ? "troubled" : status}`}
        aria-current={revision === chosen}
        aria-label={`${name}: ${about}; ${figures}`}
      >
        <g transform={`translate(${x},${y - BOX.height / 2})`}>
          <rect class="box" {...BOX} rx={10} />
          <text x={14} y={24} class="title">
            {clip(name, 18)}
          </text>
          <text x={14} y={44} class="about">
            {clip(about, 25)}
          </text>
          <text x={14} y={63}>
            {figures}
          </text>
        </g>
      </a>
    );
  };
  return (
    <div class="network revisions scrolls">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        role="group"
        aria-label="The graph of revisions"
        style={{ width: `${width}px` }}
      >
        <ArrowHead />
        {wires.map((path) => (
          <path key={path} class="wire" d={path} marker-end="url(#head)" />
        ))}
        {revisions.map(box)}
      </svg>
    </div>
  );
}
