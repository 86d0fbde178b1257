import { unifiedMergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Files } from "../../api/types";
import { Badge } from "../../ui/feedback";
import { ROLES, fileOf, isSame } from "../../state/draft";
import { look } from "./look";

function Lines({ file, before, after }: { file: string; before: string; after: string }): VNode {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const changes = unifiedMergeView({
      original: before,
      mergeControls: false,
      collapseUnchanged: { margin: 3, minSize: 4 },
    });
    const extensions = [look(file, `Changes to ${file}`), changes, EditorState.readOnly.of(true)];
    const view = new EditorView({ doc: after, extensions, parent: box.current ?? undefined });
    return () => view.destroy();
  }, [file, before, after]);
  return <div ref={box} class={before === "" || after === "" ? "whole" : undefined} />;
}

/** Between two versions of an app. */
export function Differences({ before, after }: { before: Files; after: Files }): VNode {
  const names = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
  const changed = names.filter(
    (name) => !name.startsWith(ROLES) && !isSame(fileOf(before, name), fileOf(after, name)),
  );
  const entry = (name: string): VNode => {
    const [old, now] = [fileOf(before, name), fileOf(after, name)];
    const [oldText, nowText] = [old ?? "", now ?? ""];
    return (
      <div key={name} class="difference">
        <p class="row">
          <code>{name}</code>
          {old === null ? (
            <Badge tone="good">added</Badge>
          ) : now === null ? (
            <Badge tone="bad">deleted</Badge>
          ) : (
            <Badge tone="plain">changed</Badge>
          )}
        </p>
        {typeof oldText === "string" && typeof nowText === "string" && (
          <Lines file={name} before={oldText} after={nowText} />
        )}
      </div>
    );
  };
  return (
    <div class="stack">{changed.length > 0 ? changed.map(entry) : <p class="muted">No file differs.</p>}</div>
  );
}
