import { FilePlus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import type { Files, Findings } from "../../api/types";
import { VERBATIM } from "../../lib/forms";
import { go, link } from "../../state/route";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/layout";
import { draft, drafted, edit, fileOf } from "../../state/draft";
import { template } from "./templates";

export function addFile(deployed: Files, name: string, content = template(name)): void {
  if (name.split("/").some((part) => part === "" || part.startsWith(".")) || /[\\\p{Cc}]/u.test(name)) {
    throw new Error("Write a plain relative path, such as sensor.js or lib/units.js.");
  }
  if (!/\.\w+$/.test(name))
    throw new Error(
      "End the name with .js or .ts for an eventlet, .epl or .rq for queries, .dpl for policies, or .bpmn for a process.",
    );
  if (fileOf(drafted(deployed), name) !== null) throw new Error(`The app already has ${name}.`);
  edit(deployed, name, content);
  go(link(["editor"], { file: name }));
}

export function FileList({
  deployed,
  names,
  open,
  findings,
}: {
  deployed: Files;
  names: string[];
  open: string;
  findings?: Findings;
}): VNode {
  const [isAdding, setAdding] = useState(false);
  return (
    <nav class="files" aria-label="Files">
      {names.map((name) => (
        <a
          key={name}
          href={link(["editor"], { file: name })}
          aria-current={name === open ? "page" : undefined}
        >
          <bdi class={findings?.errors.some(({ file }) => file === name) ? "bad-text" : undefined}>
            {name}
          </bdi>
          {draft.value.has(name) && <i role="img" aria-label="changed" title="Changed" />}
        </a>
      ))}
      <button class="quiet" onClick={() => setAdding(true)}>
        <FilePlus />
        New file
      </button>
      {isAdding && (
        <Dialog
          title="New file"
          verb="Create"
          act={(field) => Promise.resolve().then(() => addFile(deployed, field("name").trim()))}
          close={() => setAdding(false)}
        >
          <Field
            label="Name"
            hint="NAME.js is an eventlet, NAME.epl and NAME.rq hold queries, NAME.dpl policies, tables/NAME.csv is a table, knowledge/NAME.ttl describes sensors, and eventlets.toml has connections."
          >
            <input name="name" placeholder="sensor.js" required {...VERBATIM} />
          </Field>
        </Dialog>
      )}
    </nav>
  );
}
