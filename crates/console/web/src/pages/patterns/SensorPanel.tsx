import type BpmnFactory from "bpmn-js/lib/features/modeling/BpmnFactory";
import type ElementFactory from "bpmn-js/lib/features/modeling/ElementFactory";
import type Modeler from "bpmn-js/lib/Modeler";
import type Create from "diagram-js/lib/features/create/Create";
import type { VNode } from "preact";

import { Await } from "../../ui/feedback";
import { partOf } from "../processes/notation";
import { newInput } from "../processes/palette";
import { useSensorSearch } from "./search";

/** Each entry is dragged into the drawing, or clicked and then put down. */
export function SensorPanel({ modeler }: { modeler: Modeler }): VNode {
  const [fields, loaded] = useSensorSearch(["observes", "at"]);
  const entry = (sensor: string, name: string, detail: string): VNode => {
    const start = (event: Event): void => {
      const shape = newInput(
        modeler.get<ElementFactory>("elementFactory"),
        modeler.get<BpmnFactory>("bpmnFactory"),
        { sensor },
      );
      partOf(shape).name = name;
      modeler.get<Create>("create").start(event, shape, {});
    };
    return (
      <button key={sensor} class="sensor" draggable onDragStart={start} onClick={start}>
        <bdi>{name}</bdi> <bdi class="muted">{detail}</bdi>
      </button>
    );
  };
  return (
    <section aria-label="Sensors">
      <div class="row">{fields}</div>
      <Await loaded={loaded}>
        {({ sensors, found, described }) => (
          <>
            {found === 0 && (
              <p class="muted">
                {described > 0 ? "No sensor fits." : "The deployed app describes no sensors."}
              </p>
            )}
            {sensors.map(({ sensor, label, observes, at }) =>
              entry(sensor, label, [...observes, ...at].join(", ")),
            )}
            {found > 1 &&
              found === sensors.length &&
              entry(sensors.map(({ sensor }) => sensor).join(" "), `Any of these ${found}`, "")}
          </>
        )}
      </Await>
    </section>
  );
}
