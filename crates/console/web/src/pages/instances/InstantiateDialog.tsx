import type { VNode } from "preact";

import { type Json, isFields, parse } from "../../api/json";
import { callInstance } from "../../api/routes";
import type { Eventlet } from "../../api/types";
import { plural, sentence } from "../../lib/format";
import { VERBATIM } from "../../lib/forms";
import { notify } from "../../state/notices";
import { go, instanceLink } from "../../state/route";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/layout";

const VALIDITY = [
  ["timeout", "Timeout", "5m"],
  ["rate", "Least rate", "10/1m"],
  ["at", "Expires at", "2030-01-31T12:00:00Z"],
  ["until", "Until", "type = 'Delivered'"],
] as const;

function readParams(text: string): Json | undefined {
  if (text.trim() === "") return undefined;
  try {
    const params = parse(text);
    if (isFields(params)) return params;
  } catch (error) {
    throw new Error(`The parameters are not JSON. ${(error as Error).message}`, { cause: error });
  }
  throw new Error('The parameters must be an object, such as {"limit": 8}.');
}

interface Props {
  eventlet: Pick<Eventlet, "name" | "key">;
  /** Without it, the dialog asks for keys. */
  fixedKey?: string;
  done: () => void;
  close: () => void;
}

export function InstantiateDialog({
  eventlet: { name, key: parts },
  fixedKey = parts.length ? undefined : "-",
  done,
  close,
}: Props): VNode {
  const act = async (field: (name: string) => string): Promise<void> => {
    const given = VALIDITY.map(([part]) => [part, field(part).trim()] as const).filter(
      ([, text]) => text !== "",
    );
    const body = JSON.stringify({
      params: readParams(field("params")),
      validity: given.length ? Object.fromEntries(given) : undefined,
    });
    const keys =
      fixedKey === undefined
        ? field("keys")
            .split("\n")
            .map((line) => line.trim())
            .filter(Boolean)
        : [fixedKey];
    const [first, ...rest] = new Set(keys);
    if (first === undefined) throw new Error("Give at least one key.");
    const put = (key: string): Promise<unknown> => callInstance("PUT", { eventlet: name, key }, "", { body });
    try {
      for (const [place, key] of [first, ...rest].entries()) {
        await put(key).catch((error: unknown) => {
          const earlier =
            place > 0
              ? `\nThe ${plural(place, "key")} before it worked. Going over them again does no harm.`
              : "";
          throw new Error(`${rest.length > 0 ? `At ${key}: ` : ""}${sentence(error)}${earlier}`, {
            cause: error,
          });
        });
      }
    } finally {
      done();
    }
    notify(`Instantiated ${plural(rest.length + 1, "instance")}.`);
    if (rest.length === 0 && fixedKey === undefined) go(instanceLink({ eventlet: name, key: first }));
  };
  const keyHint =
    parts.length > 1 ? `One a line, each a JSON array of ${parts.join(", ")}.` : `One ${parts[0]} a line.`;
  return (
    <Dialog title={`Instantiate ${name}`} verb="Instantiate" act={act} close={close}>
      {fixedKey === undefined && (
        <Field
          label="Keys"
          hint={`${keyHint} An instance that exists keeps its state, and gets what is given here.`}
        >
          <textarea name="keys" rows={2} required {...VERBATIM} />
        </Field>
      )}
      <Field label="Parameters" hint="Optional JSON, which hooks read as ctx.params.">
        <textarea name="params" rows={3} placeholder='{"limit": 8}' {...VERBATIM} />
      </Field>
      <details>
        <summary>A validity of its own</summary>
        <div class="pairs">
          {VALIDITY.map(([part, label, example]) => (
            <Field key={part} label={label}>
              <input name={part} placeholder={example} {...VERBATIM} />
            </Field>
          ))}
        </div>
      </details>
    </Dialog>
  );
}
