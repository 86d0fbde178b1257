import { FlaskConical } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../../api/http";
import { appBody, engineTime } from "../../api/routes";
import type { Comparison, Files } from "../../api/types";
import { count, plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { EventLine } from "../../ui/events";
import { Await, Badge, Callout } from "../../ui/feedback";
import { Card, Options, Table } from "../../ui/layout";
import { Time } from "../../ui/values";
import { SPANS, startOf } from "../instance/useTrace";

type Difference = Comparison["differences"][number];

const timeOf = ({ event: { time } }: Difference): number =>
  (typeof time === "string" && Date.parse(time)) || 0;
const byTime = (a: Difference, b: Difference): number => timeOf(a) - timeOf(b);

function Outcome({ same, added, removed, differences, deadLetters, errors, since }: Comparison): VNode {
  return (
    <>
      <div class="figures padded">
        <p>
          <strong>{count(same)}</strong> <span>unchanged</span>
        </p>
        <p>
          <strong class={added ? "good-text" : undefined}>{count(added)}</strong> <span>added</span>
        </p>
        <p>
          <strong class={removed ? "bad-text" : undefined}>{count(removed)}</strong> <span>removed</span>
        </p>
        <p>
          <strong class={deadLetters ? "bad-text" : undefined}>{count(deadLetters)}</strong>{" "}
          <span>failed hooks</span>
        </p>
      </div>
      {errors.map((error) => (
        <Callout key={error} tone="warn">
          <span class="keeps-lines">{error}</span>
        </Callout>
      ))}
      {differences.length > 0 && (
        <Table label="Outputs that differ" columns={["Change", "Time", "Published event"]}>
          {differences.toSorted(byTime).map(({ change, event }, index) => (
            <tr key={index}>
              <td>
                <Badge tone={change === "added" ? "good" : "bad"}>{change}</Badge>
              </td>
              <td>{typeof event.time === "string" && <Time time={event.time} precise />}</td>
              <td class="fills">
                <EventLine event={event} />
              </td>
            </tr>
          ))}
        </Table>
      )}
      <div class="card-foot">
        <span>
          {added + removed === 0
            ? "The outputs do not differ"
            : `${count(differences.length)} of ${plural(added + removed, "difference")}`}
          {since ? (
            <>
              {" "}
              since <Time time={since} />
            </>
          ) : (
            " in all of the history"
          )}
          .
        </span>
      </div>
    </>
  );
}

/** `tried` is what was there when the run was asked for, and `round` counts the runs. */
export function DryRun({
  tried,
  round,
  isStale,
  close,
}: {
  tried: Files;
  round: number;
  isStale: boolean;
  close: () => void;
}): VNode {
  const [span, setSpan] = useState<string>("1");
  const comparison = useLoad([round, span], async (signal) => {
    const query = { from: startOf(span, await engineTime(signal)) };
    return call<Comparison>("POST", "replay", { ...appBody(tried), query, signal });
  });
  const actions = (
    <>
      {isStale && <Badge tone="warn">the files have changed since</Badge>}
      <select aria-label="How far back" onChange={(event) => setSpan(event.currentTarget.value)}>
        <Options choices={SPANS} chosen={span} />
      </select>
      <button class="quiet" onClick={close}>
        Close
      </button>
    </>
  );
  return (
    <Card title="Dry run" actions={actions}>
      <p class="card-band">
        <span class="row">
          <FlaskConical />
          What this code would have published for the stored events. Nothing changes, and no service is
          called.
        </span>
      </p>
      <Await loaded={comparison} label="Going over the history…">
        {(data) => <Outcome {...data} />}
      </Await>
    </Card>
  );
}
