import type { VNode } from "preact";

import { call } from "../../api/http";
import { sleep } from "../../lib/polling";
import { useLoad } from "../../lib/useLoad";

const TYPING_PAUSE_MS = 350;

export function QueryPreview({ model }: { model: string }): VNode {
  const { data, error } = useLoad([model], async (signal) => {
    await sleep(TYPING_PAUSE_MS, signal);
    return call<{ patterns: { query: string }[] }>("POST", "patterns/translate", { body: model, signal });
  });
  return (
    <section aria-label="Query" tabIndex={0}>
      {error ? (
        <p class="muted">The query is shown once the drawing has no problem.</p>
      ) : (
        <pre>{data?.patterns.map(({ query }) => query).join("\n")}</pre>
      )}
    </section>
  );
}
