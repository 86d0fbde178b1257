import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-preact";
import type { VNode } from "preact";

import type { Finding, Findings } from "../../api/types";
import type { Loaded } from "../../lib/useLoad";
import { Failure, Message } from "../../ui/feedback";

export function Problems({
  check,
  last,
  visit,
}: {
  check: Loaded<Findings>;
  last?: Findings;
  visit: (finding: Finding) => void;
}): VNode {
  const { errors = [], warnings = [] } = last ?? {};
  const item = (finding: Finding, index: number): VNode => (
    <li key={index}>
      {index < errors.length ? (
        <CircleAlert class="bad-text" aria-label="Error" />
      ) : (
        <TriangleAlert class="warn-text" aria-label="Warning" />
      )}
      <span>
        {finding.file !== undefined && (
          <>
            <button class="link" onClick={() => visit(finding)}>
              {finding.file}:{finding.line}:{finding.column}
            </button>{" "}
          </>
        )}
        <Message text={finding.message} />
      </span>
    </li>
  );
  return (
    <section
      class="problems"
      aria-label="Problems"
      aria-live="polite"
      aria-busy={check.isLoading}
      tabIndex={0}
    >
      <Failure error={check.error} retry={check.reload} />
      <ul>
        {[...errors, ...warnings].map(item)}
        {last && errors.length + warnings.length === 0 && (
          <li class="muted">
            <CircleCheck class="good-text" />
            No problems
          </li>
        )}
      </ul>
    </section>
  );
}
