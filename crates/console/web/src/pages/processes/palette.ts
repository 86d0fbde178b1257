// Our elements in the modeller's palette, and in the pad beside a selected element.
import type BpmnFactory from "bpmn-js/lib/features/modeling/BpmnFactory";
import type ElementFactory from "bpmn-js/lib/features/modeling/ElementFactory";
import type { Shape } from "bpmn-js/lib/model/Types";
import type Canvas from "diagram-js/lib/core/Canvas";
import type EventBus from "diagram-js/lib/core/EventBus";
import type AutoPlace from "diagram-js/lib/features/auto-place/AutoPlace";
import type ContextPad from "diagram-js/lib/features/context-pad/ContextPad";
import type Create from "diagram-js/lib/features/create/Create";
import type Palette from "diagram-js/lib/features/palette/Palette";
import type { PaletteEntries } from "diagram-js/lib/features/palette/PaletteProvider";

import { type Part, WAVES, isPattern, partOf } from "./notation";

const TASK = `<rect x="6" y="10" width="34" height="26" rx="5"/><path transform="translate(14 17)" d="${WAVES}"/>`;
const STREAM = `<path d="M11 7h17l7 7v25H11z"/><path transform="translate(14 20)" d="${WAVES}"/>`;
const RINGS = `<circle cx="23" cy="23" r="14"/><circle cx="23" cy="23" r="11"/>`;
const SIGNAL = "M23 16l6 11H17z";

const icon = (shapes: string): string =>
  `data:image/svg+xml,${encodeURIComponent(`<svg xmlns="http://www.w3.org/2000/svg" width="46" height="46" fill="none" stroke="#22242a" stroke-width="1.5">${shapes}</svg>`)}`;

const ENVELOPE = `<path d="M17 19h12v9H17zl6 5l6-5"/>`;
const GROUP = `<rect x="4" y="10" width="38" height="26" rx="5"/><path d="M19 19l8 8m0-8l-8 8"/>`;
const FOR_PATTERNS = /-tool$|^tool-separator$|^create\.(exclusive-gateway|end-event)$/;

function extend(parts: BpmnFactory, shape: Shape, extension: string, members = {}): Shape {
  const list = parts.create("bpmn:ExtensionElements", { values: [parts.create(extension, members)] }) as Part;
  partOf(shape).extensionElements = Object.assign(list, { $parent: partOf(shape) });
  return shape;
}

export function newInput(elements: ElementFactory, parts: BpmnFactory, members = {}): Shape {
  const kind = { type: "bpmn:IntermediateCatchEvent", eventDefinitionType: "bpmn:MessageEventDefinition" };
  return extend(parts, elements.createShape(kind), "ev:Input", members);
}

function addEntries(
  palette: Palette,
  create: Create,
  elements: ElementFactory,
  parts: BpmnFactory,
  canvas: Canvas,
  eventBus: EventBus,
): void {
  const extended = (type: string, extension: string): Shape =>
    extend(parts, elements.createShape({ type }), extension);
  // Without a signal of their own, events with the same name have the same one.
  const stop = (type: string, more = {}): Shape => {
    const shape = elements.createShape({ type, eventDefinitionType: "bpmn:SignalEventDefinition", ...more });
    partOf(shape).name = "Stop";
    return shape;
  };
  const entry = (title: string, shapes: string, make: () => Shape): PaletteEntries[string] => {
    const start = (event: Event): void => create.start(event, make(), {});
    return { group: "streams", title, imageUrl: icon(shapes), action: { click: start, dragstart: start } };
  };
  const forPatterns = (all: PaletteEntries): PaletteEntries => ({
    ...Object.fromEntries(Object.entries(all).filter(([id]) => FOR_PATTERNS.test(id))),
    "create.input": entry("Create input event", RINGS + ENVELOPE, () => newInput(elements, parts)),
    "create.repetition": entry("Create group, which can repeat", GROUP, () =>
      extend(
        parts,
        elements.createShape({ type: "bpmn:SubProcess", isExpanded: true, width: 200, height: 130 }),
        "ev:Group",
      ),
    ),
  });
  const forProcesses = (): PaletteEntries => ({
    "streams-separator": { group: "streams", separator: true, action: {} },
    "create.stream-task": entry("Create event stream processing task", TASK, () =>
      extended("bpmn:ServiceTask", "ev:StreamTask"),
    ),
    "create.stream": entry("Create event stream specification", STREAM, () =>
      extended("bpmn:DataObjectReference", "ev:Stream"),
    ),
    "create.stop-catch": entry(
      "Attach stop signal to a stream task",
      `<g stroke-dasharray="4 3">${RINGS}</g><path d="${SIGNAL}"/>`,
      () => stop("bpmn:BoundaryEvent", { cancelActivity: false }),
    ),
    "create.stop-throw": entry(
      "Create event that throws the stop signal",
      `${RINGS}<path fill="#22242a" d="${SIGNAL}"/>`,
      () => stop("bpmn:IntermediateThrowEvent"),
    ),
  });
  // Which entries there are depends on the model.
  eventBus.once("import.done", () => {
    const root = partOf(canvas.getRootElement() as Shape);
    palette.registerProvider(500, {
      getPaletteEntries: () => (isPattern(root) ? forPatterns : forProcesses()),
    });
  });
}
addEntries.$inject = ["palette", "create", "elementFactory", "bpmnFactory", "canvas", "eventBus"];

/** A pattern has no tasks, and its events are inputs. */
function offerInputs(
  pad: ContextPad,
  autoPlace: AutoPlace,
  elements: ElementFactory,
  parts: BpmnFactory,
): void {
  pad.registerProvider(500, {
    getContextPadEntries: (element) => (all) => {
      if (!isPattern(partOf(element as Shape)) || !all["append.intermediate-event"]) return all;
      const click = (): void => void autoPlace.append(element as Shape, newInput(elements, parts));
      return {
        ...Object.fromEntries(Object.entries(all).filter(([id]) => id !== "append.append-task")),
        "append.intermediate-event": {
          group: "model",
          className: "bpmn-icon-intermediate-event-catch-message",
          title: "Append input event",
          action: { click },
        },
      };
    },
  });
}
offerInputs.$inject = ["contextPad", "autoPlace", "elementFactory", "bpmnFactory"];

export const PALETTE = { __init__: [addEntries, offerInputs] };
