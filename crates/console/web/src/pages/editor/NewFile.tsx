import { FilePlus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { get } from "../../api/http";
import type { DeployedApp } from "../../api/types";
import { VERBATIM } from "../../lib/forms";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/layout";
import { addFile } from "./FileList";

interface NewFileProps {
  noun: string;
  extension: string;
  placeholder: string;
  hint?: string;
  content?: (file: string) => string;
}

/** A button that asks for a name, and opens a draft of that file in the editor. */
export function NewFile({ noun, extension, placeholder, hint, content }: NewFileProps): VNode {
  const [isAdding, setAdding] = useState(false);
  const add = async (name: string): Promise<void> => {
    const file = name.endsWith(extension) ? name : name + extension;
    addFile((await get<DeployedApp>("app")).files, file, content?.(file));
  };
  return (
    <>
      <button class="primary" onClick={() => setAdding(true)}>
        <FilePlus />
        New {noun}
      </button>
      {isAdding && (
        <Dialog
          title={`New ${noun}`}
          verb="Create"
          act={(field) => add(field("name").trim())}
          close={() => setAdding(false)}
        >
          <Field label="Name" hint={hint}>
            <input name="name" placeholder={placeholder} required {...VERBATIM} />
          </Field>
        </Dialog>
      )}
    </>
  );
}
