import type { VNode } from "preact";

import { VERBATIM } from "../../lib/forms";
import { Field } from "../../ui/layout";

export const RevisionFields = (): VNode => (
  <>
    <Field label="Name of the revision">
      <input name="revision" placeholder="1.0" {...VERBATIM} />
    </Field>
    <Field label="Endpoint" hint="Where calls go. A document may say that instead.">
      <input name="endpoint" type="url" {...VERBATIM} />
    </Field>
    <Field label="Document" hint="OpenAPI or WSDL, or its address. Without one, calls post JSON.">
      <textarea name="document" rows={3} {...VERBATIM} />
    </Field>
    <Field label="Address to probe" hint="It is fetched every ten seconds.">
      <input name="probe" type="url" {...VERBATIM} />
    </Field>
  </>
);

export function revisionIn(field: (name: string) => string): object {
  const [document, url] = [field("document").trim(), field("probe")];
  return {
    name: field("revision").trim(),
    endpoint: field("endpoint"),
    [/^https?:\S+$/.test(document) ? "documentUrl" : "document"]: document,
    probe: url && { every: "10s", url },
  };
}
