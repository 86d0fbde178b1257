// What bpmn-js needs to know of our elements, in a viewer as in the modeller.
import type BpmnRenderer from "bpmn-js/lib/draw/BpmnRenderer";
import type { Connection, Element, Shape } from "bpmn-js/lib/model/Types";
import type Canvas from "diagram-js/lib/core/Canvas";
import type EventBus from "diagram-js/lib/core/EventBus";
import purify from "dompurify";

/** An element of the model, with the members that its type has. */
export interface Part {
  $type: string;
  $parent?: Part;
  $instanceOf: (type: string) => boolean;
  id?: string;
  name?: string;
  extensionElements?: Part & { values?: Part[] };
  eventDefinitions?: Part[];
  [member: string]: unknown;
}

interface TrustedTypes {
  createPolicy: (name: string, rules: { createHTML: (markup: string) => string }) => unknown;
}

// The page lets no text become markup, and bpmn-js builds its controls from some. That much is let through, once cleaned.
(window as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy("default", {
  createHTML: (markup) =>
    purify.sanitize(markup, { ADD_ATTR: ["target", "contenteditable"], FORCE_BODY: true }),
});

export const partOf = (element: Element): Part => element.businessObject as Part;

export const extensionOf = (part: Part, type: string): Part | undefined =>
  part.extensionElements?.values?.find(({ $type }) => $type === type);

function hasInput(part: Part): boolean {
  return extensionOf(part, "ev:Input") !== undefined || ((part.flowElements ?? []) as Part[]).some(hasInput);
}

/** Whether it is, or is in, a process that stands for an event pattern. */
export function isPattern(part?: Part): boolean {
  if (part?.$type !== "bpmn:Process") return part !== undefined && isPattern(part.$parent);
  return extensionOf(part, "ev:Pattern") !== undefined || hasInput(part);
}

export const WAVES = "M0 0q3-4 6 0t6 0t6 0M0 6q3-4 6 0t6 0t6 0M0 12q3-4 6 0t6 0t6 0";
const SVG = "http://www.w3.org/2000/svg";

function draw(parent: SVGElement, tag: string, attributes: Record<string, string>): SVGElement {
  const child = parent.appendChild(document.createElementNS(SVG, tag));
  Object.entries(attributes).forEach(([name, value]) => child.setAttribute(name, value));
  return child;
}

function drawStreams(eventBus: EventBus, renderer: BpmnRenderer): void {
  eventBus.on("render.shape", 1500, (_: unknown, context: unknown) => {
    const { gfx, element } = context as { gfx: SVGElement; element: Shape };
    const [isTask, isStream] = ["ev:StreamTask", "ev:Stream"].map((type) =>
      extensionOf(partOf(element), type),
    );
    if (element.type === "label" || !(isTask ?? isStream)) return undefined;
    // The plain task has no gears, whose place the waves take.
    const shape = renderer.drawShape(
      gfx,
      (isTask ? Object.create(element, { type: { value: "bpmn:Task" } }) : element) as Shape,
    );
    const look = { d: WAVES, fill: "none", stroke: "#22242a", "stroke-width": "1.5", class: "waves" };
    draw(gfx, "path", { ...look, transform: isTask ? "translate(8 9)" : "translate(9 22)" });
    return shape;
  });
}
drawStreams.$inject = ["eventBus", "bpmnRenderer"];

/** An inhibition ends in a bar. */
function drawInhibitions(eventBus: EventBus): void {
  eventBus.on("render.connection", 1500, (_: unknown, context: unknown) => {
    const { gfx, element } = context as { gfx: SVGElement; element: Connection };
    const [end, before] = element.waypoints.toReversed();
    if (!end || !before || !extensionOf(partOf(element), "ev:Inhibition")) return undefined;
    const angle = Math.atan2(end.y - before.y, end.x - before.x);
    const [dx, dy] = [Math.cos(angle), Math.sin(angle)];
    const line = element.waypoints.slice(0, -1).map(({ x, y }) => `${x} ${y}`);
    const bar = `L${end.x - 4 * dx} ${end.y - 4 * dy}m${9 * dy} ${-9 * dx}l${-18 * dy} ${18 * dx}`;
    const look = { d: `M${line.join("L")}${bar}`, fill: "none", stroke: "#22242a", "stroke-width": "2" };
    return draw(gfx, "path", { ...look, class: "inhibition" });
  });
}
drawInhibitions.$inject = ["eventBus"];

/** A group says how often it must happen, and in what time. */
function drawGroups(eventBus: EventBus, renderer: BpmnRenderer): void {
  eventBus.on("render.shape", 1500, (_: unknown, context: unknown) => {
    const { gfx, element } = context as { gfx: SVGElement; element: Shape };
    const group = extensionOf(partOf(element), "ev:Group") as { times?: string; within?: string } | undefined;
    if (!group || element.type === "label") return undefined;
    const shape = renderer.drawShape(gfx, element);
    const look = { x: "10", y: `${element.height - 9}`, fill: "#22242a", "font-size": "12" };
    const caption = [group.times && `${group.times} ×`, group.within && `within ${group.within}`];
    draw(gfx, "text", { ...look, class: "repetition" }).textContent = caption.filter(Boolean).join(" ");
    return shape;
  });
}
drawGroups.$inject = ["eventBus", "bpmnRenderer"];

export const RENDERING = { __init__: [drawStreams, drawInhibitions, drawGroups] };

export async function extensions(signal: AbortSignal): Promise<Record<string, Record<string, unknown>>> {
  return { ev: (await (await fetch("moddle.json", { signal })).json()) as Record<string, unknown> };
}

/** `left` is the room for the palette. */
export function fit(canvas: Canvas, left = 0): void {
  canvas.resized();
  const { inner, outer } = canvas.viewbox();
  if (outer.width === 0) return;
  const scale = Math.min(1, (outer.width - left - 50) / inner.width, (outer.height - 60) / inner.height);
  const [width, height] = [outer.width / scale, outer.height / scale];
  canvas.viewbox({
    x: inner.x - (width + left / scale - inner.width) / 2,
    y: inner.y - (height - inner.height) / 2,
    width,
    height,
  });
}
