import Viewer from "bpmn-js/lib/NavigatedViewer";
import type Canvas from "diagram-js/lib/core/Canvas";
import type ElementRegistry from "diagram-js/lib/core/ElementRegistry";
import type Overlays from "diagram-js/lib/features/overlays/Overlays";
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { get } from "../../api/http";
import { processPath } from "../../api/processes";
import { count } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { appVersion } from "../../state/pulse";
import { Failure } from "../../ui/feedback";
import { RENDERING, extensions, fit } from "./notation";

interface Props {
  process: string;
  /** By element. */
  tokens: Record<string, number>;
  passed: string[];
}

export function Diagram({ process, tokens, passed }: Props): VNode {
  const paper = useRef<HTMLDivElement>(null);
  const {
    data: viewer,
    error,
    reload,
  } = useLoad([process, appVersion.value], async (signal) => {
    const [{ xml }, moddleExtensions] = await Promise.all([
      get<{ xml: string }>(processPath(process), signal),
      extensions(signal),
    ]);
    const viewer = new Viewer({ moddleExtensions, additionalModules: [RENDERING] });
    await viewer.importXML(xml);
    // A file can have a diagram for each of its processes.
    const { diagrams = [] } = viewer.getDefinitions() as {
      diagrams?: { id: string; plane: { bpmnElement?: { id: string } } }[];
    };
    const own = diagrams.find(({ plane }) => plane.bpmnElement?.id === process);
    if (own && own !== diagrams[0]) await viewer.open(own.id);
    return viewer;
  });
  useEffect(() => {
    if (!viewer || !paper.current) return;
    viewer.attachTo(paper.current);
    fit(viewer.get<Canvas>("canvas"));
    return () => viewer.destroy();
  }, [viewer]);
  useEffect(() => {
    if (!viewer) return;
    const [canvas, overlays, elements] = [
      viewer.get<Canvas>("canvas"),
      viewer.get<Overlays>("overlays"),
      viewer.get<ElementRegistry>("elementRegistry"),
    ];
    overlays.remove({ type: "tokens" });
    const seen = new Set(passed);
    for (const { id } of elements.getAll()) {
      const number = Object.hasOwn(tokens, id) ? tokens[id] : undefined;
      canvas[number ? "addMarker" : "removeMarker"](id, "holding");
      canvas[seen.has(id) ? "addMarker" : "removeMarker"](id, "passed");
      if (!number) continue;
      const html = Object.assign(document.createElement("div"), {
        className: "tokens",
        textContent: count(number),
      });
      overlays.add(id, "tokens", { position: { top: -12, right: 12 }, scale: { min: 0.85 }, html });
    }
  }, [viewer, tokens, passed]);
  return (
    <>
      <Failure error={error} retry={reload} />
      <div ref={paper} class="paper" />
    </>
  );
}
