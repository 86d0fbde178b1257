import type { VNode } from "preact";
import { useRef } from "preact/hooks";

import { call, get } from "../../api/http";
import type { Clock, Receipt } from "../../api/types";
import { plural } from "../../lib/format";
import { VERBATIM } from "../../lib/forms";
import { useLoad } from "../../lib/useLoad";
import { notify } from "../../state/notices";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/layout";

interface Props {
  title?: string;
  text?: string;
  /** Runs once every record has been taken. */
  afterwards?: () => Promise<void>;
  close: () => void;
}

/** A slip in JSON is caught here, where it can be mended, and so leaves no dead letter. */
function checkJson(text: string): void {
  const isJson = (part: string): boolean => {
    try {
      JSON.parse(part);
      return true;
    } catch {
      return false;
    }
  };
  if (!/^\s*[[{]/.test(text) || isJson(text)) return;
  const lines = text.split("\n");
  const wrong = lines.findIndex((line) => line.trim() !== "" && !isJson(line));
  if (wrong === -1) return;
  const isOneDocument = wrong === lines.findIndex((line) => line.trim() !== "");
  try {
    JSON.parse(isOneDocument ? text : (lines[wrong] ?? ""));
  } catch (error) {
    throw new Error(
      `${isOneDocument ? "This" : `Line ${wrong + 1}`} is not JSON, so nothing was published. ${(error as Error).message}`,
      { cause: error },
    );
  }
}

export function PublishDialog({ title = "Publish events", text, afterwards, close }: Props): VNode {
  const { data: clock } = useLoad([], async (signal) =>
    may.value.readEvents ? get<Clock>("clock", signal) : undefined,
  );
  // The same text has the same key, so trying again after a lost answer cannot publish it twice.
  const attempt = useRef({ body: "", key: "" });
  const act = async (field: (name: string) => string): Promise<void> => {
    const body = field("events");
    checkJson(body);
    if (!/^\s*[[{<]/.test(body) && !body.trim().includes("\n"))
      throw new Error("Put a line with the names of its columns above this row, such as type,id,temp.");
    if (attempt.current.body !== body)
      attempt.current = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const { accepted, late, rejected } = await call<Receipt>("POST", "events", {
      body,
      headers: { "idempotency-key": attempt.current.key },
    });
    const [first] = rejected;
    if (accepted === 0) {
      // The text is still here to be mended, so it needs no dead letter.
      if (may.value.admin)
        for (const { id } of rejected) await call("DELETE", `dead-letters/${id}`).catch(() => undefined);
      throw new Error(
        first ? `Nothing was published. Line ${first.line}: ${first.error}` : "The text holds no event.",
      );
    }
    notify(`Published ${plural(accepted, "event")}${late ? `, ${late} of them late` : ""}.`);
    if (first)
      notify(
        `${plural(rejected.length, "record")} could not be read; see the dead letters. Line ${first.line}: ${first.error}`,
        true,
      );
    else await afterwards?.();
  };
  const hint =
    clock?.clock === "event"
      ? ` This server runs on event time, so give each a time. Its clock read ${clock.time ?? "nothing yet"}.`
      : "";
  return (
    <Dialog title={title} verb="Publish" act={act} close={close} isWide>
      <Field label="Events" hint={`JSON, JSON Lines, XML, or CSV with a header line above its rows.${hint}`}>
        <textarea
          name="events"
          rows={8}
          required
          defaultValue={text}
          placeholder='{"type":"Reading","sensor":"s1","temp":9.5}'
          {...VERBATIM}
        />
      </Field>
    </Dialog>
  );
}
