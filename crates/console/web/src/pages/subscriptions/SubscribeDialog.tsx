import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../../api/http";
import type { Subscription } from "../../api/registry";
import { VERBATIM } from "../../lib/forms";
import { Dialog } from "../../ui/Dialog";
import { Field, Options } from "../../ui/layout";

const DIALECTS = [
  ["filter", "A filter: selector or XPath"],
  ["epl", "An EPL statement"],
] as const;

const MODES = [
  ["pull", "Pull"],
  ["webhook", "Webhook"],
  ["soap", "SOAP push"],
  ["email", "E-mail"],
  ["atom", "Atom feed"],
  ["log", "The server's log"],
] as const;

/** The member of `delivery` that names the receiver. */
const RECEIVERS: Partial<Record<string, string>> = { webhook: "url", soap: "url", email: "to" };

export const EXPIRY_FIELD = (
  <Field label="Expires" hint="A duration like 12h, or a time. Without one, it goes on.">
    <input name="expires" {...VERBATIM} />
  </Field>
);

export function SubscribeDialog({
  done,
  close,
}: {
  done: (made: Subscription) => void;
  close: () => void;
}): VNode {
  const [[dialect, setDialect], [mode, setMode]] = [useState("filter"), useState("pull")];
  const receiver = RECEIVERS[mode];
  const subscribe = async (field: (name: string) => string): Promise<void> => {
    const body = JSON.stringify({
      name: field("name").trim() || undefined,
      [dialect]: field("text").trim(),
      delivery: { mode, ...(receiver && { [receiver]: field("receiver").trim() }) },
      expires: field("expires").trim() || undefined,
      from: field("from") ? new Date(field("from")) : undefined,
    });
    done(await call<Subscription>("POST", "subscriptions", { body }));
  };
  return (
    <Dialog title="New subscription" verb="Subscribe" act={subscribe} close={close}>
      <Field label="Name">
        <input name="name" {...VERBATIM} />
      </Field>
      <Field label="Selects by">
        <select onChange={({ currentTarget }) => setDialect(currentTarget.value)}>
          <Options choices={DIALECTS} chosen={dialect} />
        </select>
      </Field>
      <Field label={dialect === "epl" ? "Statement" : "Filter"}>
        <textarea
          name="text"
          rows={3}
          placeholder={
            dialect === "epl"
              ? "select * from QoSEvent where QoS.ResponseTime > 500"
              : "type = 'VersioningEvent'"
          }
          {...VERBATIM}
        />
      </Field>
      <Field label="Delivery">
        <select onChange={({ currentTarget }) => setMode(currentTarget.value)}>
          <Options choices={MODES} chosen={mode} />
        </select>
      </Field>
      {receiver && (
        <Field label="Receiver's address">
          <input name="receiver" required {...VERBATIM} />
        </Field>
      )}
      {EXPIRY_FIELD}
      <Field label="Starts" hint="With a time in the past, it first gets what the history has.">
        <input name="from" type="datetime-local" step={1} />
      </Field>
    </Dialog>
  );
}
