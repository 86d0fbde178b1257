import { Graph, layout } from "@dagrejs/dagre";

import type { Network, Part } from "../../api/types";
import { clip } from "../../lib/format";
import { type Point, curve } from "../../ui/wires";

export const BOX = { width: 184, height: 80 };
export const LINE_HEIGHT = 15;
const MAX_TYPES = 4;

export const labelWidth = (lines: string[]): number =>
  Math.max(6, ...lines.map(({ length }) => length)) * 6.6 + 12;

export interface Arrow {
  from: Part;
  to: Part;
  /** Whether it is its target's only one, and so has that one's rate. */
  isOnly: boolean;
  path: string;
  labels: string[];
  centre: Point;
}

export interface Drawing {
  width: number;
  height: number;
  boxes: (Point & { part: Part })[];
  arrows: Arrow[];
}

/** Where a link meets a box's side: the further off it comes from, the further from the middle. */
function port(box: Point, side: number, towards: Point): Point {
  return {
    x: box.x + (side * BOX.width) / 2,
    y: box.y + Math.max(-24, Math.min(24, (towards.y - box.y) / 3)),
  };
}

function pathOf(from: Point, to: Point, points: Point[], centre: Point, width: number): string {
  if (from === to) {
    const bottom = from.y + BOX.height / 2;
    return `M${from.x + 30},${bottom}C${from.x + 50},${centre.y} ${from.x - 50},${centre.y} ${from.x - 30},${bottom + 2}`;
  }
  const side = Math.sign(to.x - from.x);
  // It runs level under its label, so that no bend is hidden.
  const widen = ({ x, y }: Point): Point[] =>
    x === centre.x ? [-side, side].map((end) => ({ x: x + (end * width) / 2, y })) : [{ x, y }];
  const inner = points.slice(1, -1).flatMap(widen);
  return curve([port(from, side, inner[0] ?? to), ...inner, port(to, -side, inner.at(-1) ?? from)]);
}

/** Draws the parts with these indices. */
export function arrange({ parts, links }: Network, shown: Set<number>): Drawing {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 32, ranksep: 64, edgesep: 18, marginx: 12, marginy: 12 });
  shown.forEach((index) => graph.setNode(String(index), { ...BOX }));
  const drawn = links
    .filter(({ from, to }) => shown.has(from) && shown.has(to))
    .map(({ from, to, types }) => {
      const labels =
        types.length > MAX_TYPES
          ? [...types.slice(0, MAX_TYPES - 1), `and ${types.length - MAX_TYPES + 1} more`]
          : types;
      return { from, to, labels: labels.map((label) => clip(label, 24)) };
    });
  for (const { from, to, labels } of drawn) {
    const width = labelWidth(labels);
    graph.setEdge(String(from), String(to), {
      width,
      height: (labels.length + 1) * LINE_HEIGHT + 8,
      labelpos: "c",
    });
  }
  layout(graph);

  const boxAt = (index: number): Point => graph.node(String(index)) as Point;
  const arrow = ({ from, to, labels }: (typeof drawn)[number]): Arrow => {
    const { points, x, y } = graph.edge(String(from), String(to)) as Point & { points: Point[] };
    return {
      from: parts[from] as Part,
      to: parts[to] as Part,
      isOnly: links.filter((other) => other.to === to).length === 1,
      path: pathOf(boxAt(from), boxAt(to), points, { x, y }, labelWidth(labels)),
      labels,
      centre: { x, y },
    };
  };
  const { width, height } = graph.graph() as { width: number; height: number };
  return {
    width,
    height,
    boxes: [...shown].map((index) => ({ ...boxAt(index), part: parts[index] as Part })),
    arrows: drawn.map(arrow),
  };
}
