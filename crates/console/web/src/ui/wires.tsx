// The arrows of drawn graphs.
import type { VNode } from "preact";

export interface Point {
  x: number;
  y: number;
}

/** Level at each point, so that the flow reads from left to right. */
export function curve(points: Point[]): string {
  const step = ({ x, y }: Point, index: number): string => {
    const last = points[index - 1];
    return last ? `C${(last.x + x) / 2},${last.y} ${(last.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
  };
  return points.map(step).join("");
}

/** A wire ends in it with `url(#head)`. */
export const ArrowHead = (): VNode => (
  <marker
    id="head"
    viewBox="0 0 8 8"
    refX={8}
    refY={4}
    markerWidth={8}
    markerHeight={8}
    markerUnits="userSpaceOnUse"
    orient="auto"
  >
    <path d="M0,0L8,4L0,8z" />
  </marker>
);
