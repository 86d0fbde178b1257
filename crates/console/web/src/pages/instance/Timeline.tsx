import { Clock, RefreshCw } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import type { Step } from "../../api/types";
import { count, plural } from "../../lib/format";
import { useHeld } from "../../lib/useHeld";
import type { Loaded } from "../../lib/useLoad";
import { route, setQuery } from "../../state/route";
import { EventLine } from "../../ui/events";
import { Await, Callout, Empty } from "../../ui/feedback";
import { Card, Options } from "../../ui/layout";
import { Time, Value } from "../../ui/values";
import { type Period, SPANS } from "./useTrace";

const FIRST_STEPS = 30;
const MAX_LINES = 20;

const isNotable = ({ hook, published, error }: Step): boolean =>
  hook !== "onEvent" || published.length > 0 || error !== undefined;

function Entry({ step, isCause }: { step: Step; isCause: boolean }): VNode {
  const { time, hook, event, changes, published, error, waitsFor } = step;
  const [item, [lines, setLines]] = [useRef<HTMLLIElement>(null), useState(MAX_LINES)];
  useEffect(() => {
    if (isCause) item.current?.scrollIntoView({ block: "nearest" });
  }, [item, isCause]);
  const changed = Object.entries(changes);
  return (
    <li
      ref={item}
      class={error ? "failed" : isNotable(step) ? "notable" : undefined}
      aria-current={isCause ? "step" : undefined}
    >
      <Time time={time} precise />
      <div>
        <p>
          <code class="hook">{hook}</code> {event && <EventLine event={event} />}
        </p>
        {changed.length > 0 && (
          <p class="attributes">
            <span class="verb">state</span>
            {changed.slice(0, lines).map(([name, { from, to }]) => (
              <span key={name}>
                <bdi class="name">{name}</bdi>{" "}
                {from !== undefined && (
                  <>
                    <span class="former">
                      <Value value={from} />
                    </span>{" "}
                    →{" "}
                  </>
                )}
                {to === undefined ? <span class="muted">gone</span> : <Value value={to} />}{" "}
              </span>
            ))}
          </p>
        )}
        {published.slice(0, lines).map((each) => (
          <p key={each.$id}>
            <span class="verb">published</span>
            <EventLine event={each} />
          </p>
        ))}
        {Math.max(changed.length, published.length) > lines && (
          <button class="link" onClick={() => setLines(Infinity)}>
            Show all of this step
          </button>
        )}
        {waitsFor && (
          <p>
            <span class="verb">waits for</span>
            {waitsFor.join(", ")}
          </p>
        )}
        {error && <p class="bad-text keeps-lines">{error}</p>}
      </div>
    </li>
  );
}

function Steps({ period }: { period: Period }): VNode {
  const { only, until, caused } = route.value.query;
  const [wanted, setWanted] = useState(FIRST_STEPS);
  const [{ steps, omitted, span }, holding] = useHeld(period);
  const isCause = ({ published }: Step): boolean => published.some(({ $id }) => $id === caused);
  const newest = steps
    .map((step, index) => ({ step, index }))
    .filter(({ step }) => !only || isNotable(step))
    .reverse();
  const shown = newest.slice(0, Math.max(wanted, newest.findIndex(({ step }) => isCause(step)) + 5));
  if (steps.length === 0)
    return (
      <Empty Icon={Clock} title="No steps">
        No hook ran for this key in {span === "all" ? "the stored history" : "this time"}.
      </Empty>
    );
  const [first] = steps;
  const isWhole = omitted === 0 && (span === "all" || first?.hook === "onInstantiation");
  // Steps of one instant may be split between pages, so the next page ends with that instant, unless it has no other.
  const earlier = new Date(
    Date.parse(first?.time ?? "") - (omitted > 0 && first?.time !== steps.at(-1)?.time ? 0 : 1),
  ).toISOString();
  return (
    <>
      {until && (
        <Callout
          tone="info"
          action={
            <button onClick={() => setQuery({ until: undefined, caused: undefined })}>Show the latest</button>
          }
        >
          Up to <Time time={until} precise />.{steps.some(isCause) && " The marked step published the event."}
        </Callout>
      )}
      <ol class="timeline" {...holding}>
        {shown.map(({ step, index }) => (
          <Entry key={omitted + index} step={step} isCause={isCause(step)} />
        ))}
      </ol>
      <div class="card-foot">
        <span>
          {count(shown.length)} of {plural(steps.length + omitted, "step")}, newest first
        </span>
        {shown.length < newest.length ? (
          <button onClick={() => setWanted(shown.length + 100)}>Show more</button>
        ) : (
          !isWhole && (
            <button onClick={() => setQuery({ until: earlier, caused: undefined })}>Look further back</button>
          )
        )}
      </div>
    </>
  );
}

export function Timeline({ trace }: { trace: Loaded<Period> }): VNode {
  const { only, span = trace.data?.span } = route.value.query;
  const actions = (
    <>
      <label class="row">
        <input
          type="checkbox"
          checked={!!only}
          onChange={() => setQuery({ only: only ? undefined : "notable" })}
        />
        Hide plain events
      </label>
      <select aria-label="How far back" onChange={(event) => setQuery({ span: event.currentTarget.value })}>
        <Options choices={SPANS} chosen={span} />
      </select>
      <button
        class="icon"
        aria-label="Refresh"
        title="Refresh"
        aria-busy={trace.isLoading}
        onClick={trace.reload}
      >
        <RefreshCw />
      </button>
    </>
  );
  return (
    <Card title="Timeline" actions={actions}>
      <Await loaded={trace} label="Going over the history…">
        {(period) => <Steps period={period} />}
      </Await>
    </Card>
  );
}
