// Our elements in the modeller's palette.
import type BpmnFactory from "bpmn-js/lib/features/modeling/BpmnFactory";
import type ElementFactory from "bpmn-js/lib/features/modeling/ElementFactory";
import type { Shape } from "bpmn-js/lib/model/Types";
import type Create from "diagram-js/lib/features/create/Create";
import type Palette from "diagram-js/lib/features/palette/Palette";
import type { PaletteEntries } from "diagram-js/lib/features/palette/PaletteProvider";

import { type Part, WAVES, partOf } from "./notation";

const TASK = `<rect x="6" y="10" width="34" height="26" rx="5"/><path transform="translate(14 17)" d="${WAVES}"/>`;
const STREAM = `<path d="M11 7h17l7 7v25H11z"/><path transform="translate(14 20)" d="${WAVES}"/>`;
const RINGS = `<circle cx="23" cy="23" r="14"/><circle cx="23" cy="23" r="11"/>`;
const SIGNAL = "M23 16l6 11H17z";

const icon = (shapes: string): string =>
  `data:image/svg+xml,${encodeURIComponent(`<svg xmlns="http://www.w3.org/2000/svg" width="46" height="46" fill="none" stroke="#22242a" stroke-width="1.5">${shapes}</svg>`)}`;

function addEntries(palette: Palette, create: Create, elements: ElementFactory, parts: BpmnFactory): void {
  const extended = (type: string, extension: string): Shape => {
    const shape = elements.createShape({ type });
    const list = parts.create("bpmn:ExtensionElements", { values: [parts.create(extension, {})] }) as Part;
    partOf(shape).extensionElements = Object.assign(list, { $parent: partOf(shape) });
    return shape;
  };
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
  palette.registerProvider({
    getPaletteEntries: () => ({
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
    }),
  });
}
addEntries.$inject = ["palette", "create", "elementFactory", "bpmnFactory"];

export const PALETTE = { __init__: [addEntries] };
