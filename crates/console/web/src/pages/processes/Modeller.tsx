import type { Element } from "bpmn-js/lib/model/Types";
import Modeler from "bpmn-js/lib/Modeler";
import type Canvas from "diagram-js/lib/core/Canvas";
import type ElementRegistry from "diagram-js/lib/core/ElementRegistry";
import type Selection from "diagram-js/lib/features/selection/Selection";
import { Fragment, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { call } from "../../api/http";
import type { Findings } from "../../api/types";
import { VERBATIM } from "../../lib/forms";
import { useLoad } from "../../lib/useLoad";
import { Failure } from "../../ui/feedback";
import { Field, Options } from "../../ui/layout";
import { FilterForm } from "../patterns/FilterForm";
import { QueryPreview } from "../patterns/QueryPreview";
import { SensorPanel } from "../patterns/SensorPanel";
import type { Setting } from "./changes";
import { RENDERING, extensions, fit, isPattern, partOf } from "./notation";
import { PALETTE } from "./palette";
import { settingsOf } from "./settings";
import { subjectOf } from "./subject";

const PALETTE_WIDTH = 120;

export interface Sought {
  id: string;
  ifNotDrawn: () => void;
}

export interface ModellerProps {
  file: string;
  text: string;
  findings?: Findings;
  /** The element to select. */
  sought?: Sought;
  change: (text: string) => void;
}

function Input({ label, hint, value, choices, isLong, set }: Setting): VNode {
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }): void => set(currentTarget.value);
  return (
    <Field label={label} hint={hint}>
      {choices ? (
        <select onInput={onInput}>
          <Options choices={choices} chosen={value} />
        </select>
      ) : isLong ? (
        <textarea rows={8} value={value} onInput={onInput} {...VERBATIM} />
      ) : (
        <input value={value} onInput={onInput} {...VERBATIM} />
      )}
    </Field>
  );
}

function Settings({ modeler }: { modeler: Modeler }): VNode {
  const [, redraw] = useState({});
  useEffect(() => {
    const [events, listener] = [["selection.changed", "commandStack.changed", "root.set"], () => redraw({})];
    modeler.on(events, listener);
    return () => modeler.off(events, listener);
  }, [modeler]);
  const [selected] = modeler.get<Selection>("selection").get() as Element[];
  const element = (selected?.labelTarget ??
    selected ??
    modeler.get<Canvas>("canvas").getRootElement()) as Element;
  return (
    <aside aria-label="Settings of the element" key={element.id}>
      <code class="muted">{partOf(element).id}</code>
      {settingsOf(modeler, element).map((setting) => (
        <Fragment key={setting.label}>
          <Input {...setting} />
          {setting.attributesOf && (
            <FilterForm {...setting.attributesOf} filter={setting.value} set={setting.set} />
          )}
        </Fragment>
      ))}
    </aside>
  );
}

export function Modeller({ file, text, findings, sought, change }: ModellerProps): VNode {
  const paper = useRef<HTMLDivElement>(null);
  // The model is read again only when its text was changed elsewhere.
  const latest = useRef({ text, round: 0, change, lost: 0 });
  Object.assign(latest.current, {
    change,
    text,
    round: latest.current.round + Number(latest.current.text !== text),
  });
  const { data: modeler, error } = useLoad([file, latest.current.round], async (signal) => {
    const [{ xml }, moddleExtensions] = await Promise.all([
      call<{ xml: string }>("POST", "convert", { body: text, signal }),
      extensions(signal),
    ]);
    const modeler = new Modeler({ moddleExtensions, additionalModules: [RENDERING, PALETTE] });
    const { warnings } = await modeler.importXML(xml);
    latest.current.lost = warnings.filter((warning) =>
      (warning as unknown as Error).message.startsWith("unparsable content"),
    ).length;
    const save = async (): Promise<void> => {
      const { xml = "" } = await modeler.saveXML({ format: true });
      latest.current.change((latest.current.text = xml));
    };
    // A listener that returns anything keeps the event from the others.
    modeler.on("commandStack.changed", () => void save());
    return modeler;
  });
  useEffect(() => {
    if (!modeler || !paper.current) return;
    modeler.attachTo(paper.current);
    fit(modeler.get<Canvas>("canvas"), PALETTE_WIDTH);
    return () => modeler.destroy();
  }, [modeler]);
  useEffect(() => {
    if (!modeler || !findings) return;
    for (const [marker, all] of [
      ["wrong", findings.errors],
      ["doubted", findings.warnings],
    ] as const) {
      const ids = new Set(all.filter((finding) => finding.file === file).map(subjectOf));
      for (const { id } of modeler
        .get<ElementRegistry>("elementRegistry")
        .filter(({ parent }) => parent !== undefined))
        modeler.get<Canvas>("canvas")[ids.has(id) ? "addMarker" : "removeMarker"](id, marker);
    }
  }, [modeler, findings, file]);
  useEffect(() => {
    const element = sought && modeler?.get<ElementRegistry>("elementRegistry").get(sought.id);
    if (!modeler) return;
    if (!element) return sought?.ifNotDrawn();
    modeler.get<Selection>("selection").select(element.parent ? element : null);
    if (element.parent) modeler.get<Canvas>("canvas").scrollToElement(element.id);
  }, [modeler, sought]);
  const loss =
    modeler && latest.current.lost > 0
      ? "The modeller cannot read some of this file, and a change here would drop that. Edit the XML instead."
      : undefined;
  const showsPattern =
    modeler && isPattern(partOf(modeler.get<Canvas>("canvas").getRootElement() as Element));
  return (
    <div class={showsPattern ? "modeller of-pattern" : "modeller"}>
      <div ref={paper} class="paper">
        <Failure error={error ?? loss} />
      </div>
      {modeler && <Settings modeler={modeler} />}
      {showsPattern && <SensorPanel modeler={modeler} />}
      {showsPattern && <QueryPreview model={text} />}
    </div>
  );
}
