// Which part of the plane or the earth a map shows.
import type { Layer, Place, Point } from "../../api/policies";

export interface Viewport {
  centre: Point;
  /** Pixels for one unit of x, and of y. */
  scale: Point;
}

const MARGIN = 0.88;

export const cornersOf = (place: Place): [Point, Point] =>
  "x" in place
    ? [
        [place.x, place.y],
        [place.x, place.y],
      ]
    : [
        [place.x1, place.y1],
        [place.x2, place.y2],
      ];

export function fit(layers: Layer[], [width, height]: Point): Viewport {
  const corners = layers.flatMap(({ entities }) => entities.flatMap(({ place }) => cornersOf(place)));
  const range = (axis: 0 | 1): Point =>
    corners.reduce<Point>(
      ([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])],
      [corners[0]?.[axis] ?? 0, corners[0]?.[axis] ?? 0],
    );
  const [[west, east], [south, north]] = [range(0), range(1)];
  const isGeographic = layers.some(({ geographic }) => geographic);
  // Degrees of longitude shrink towards the poles.
  const narrowing = isGeographic ? Math.max(0.05, Math.cos(((south + north) * Math.PI) / 360)) : 1;
  const least = isGeographic ? 0.002 : 10;
  const scale =
    MARGIN *
    Math.min(width / Math.max((east - west) * narrowing, least), height / Math.max(north - south, least));
  return { centre: [(west + east) / 2, (south + north) / 2], scale: [scale * narrowing, scale] };
}

export const toPixels = ({ centre, scale }: Viewport, size: Point, [x, y]: Point): Point => [
  size[0] / 2 + (x - centre[0]) * scale[0],
  size[1] / 2 - (y - centre[1]) * scale[1],
];

export const moved = ({ centre, scale }: Viewport, [right, down]: Point): Viewport => ({
  centre: [centre[0] - right / scale[0], centre[1] + down / scale[1]],
  scale,
});

export const zoomed = ({ centre, scale }: Viewport, factor: number): Viewport => ({
  centre,
  scale: [scale[0] * factor, scale[1] * factor],
});

/** West, south, east and north. */
export function windowOf({ centre: [x, y], scale }: Viewport, size: Point): string {
  const [across, up] = [size[0] / scale[0] / 2, size[1] / scale[1] / 2];
  return [x - across, y - up, x + across, y + up].join(",");
}
