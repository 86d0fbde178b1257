import type { VNode } from "preact";

import { getPage, listEventlets } from "../../api/routes";
import type { DeadLetter } from "../../api/types";
import { clip, plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { reading } from "../../state/pulse";
import { link } from "../../state/route";
import { Await, Callout } from "../../ui/feedback";
import { Page } from "../../ui/layout";
import { LiveCharts } from "../../ui/LiveCharts";
import { Connectors } from "./Connectors";
import { EventletTable } from "./EventletTable";
import { HowToBegin } from "./HowToBegin";
import { Nodes } from "./Nodes";

const COUNTED_LETTERS = 100;

function OpenLetters(): VNode | null {
  const query = { limit: COUNTED_LETTERS };
  const { data } = useLoad(
    [],
    (signal) => getPage<DeadLetter>("dead-letters", "deadLetters", signal, query),
    { everyMs: 5000 },
  );
  const [oldest] = data?.items ?? [];
  if (!data || !oldest) return null;
  return (
    <Callout
      tone="warn"
      action={
        <a class="button" href={link(["dead-letters"])}>
          Review
        </a>
      }
    >
      <strong>
        {data.next !== null && "Over "}
        {plural(data.items.length, "dead letter")}.
      </strong>{" "}
      {data.items.length > 1 && "The oldest: "}
      <bdi>{clip(oldest.error, 140)}</bdi>
    </Callout>
  );
}

function BrokenConnectors(): VNode | null {
  const { sources = [], sinks = [] } = reading.value ?? {};
  const broken = [
    ...sources.map((each) => ({ ...each, kind: "source" })),
    ...sinks.map((each) => ({ ...each, kind: "sink" })),
  ].filter(({ error }) => error);
  if (broken.length === 0) return null;
  return (
    <Callout tone="warn">
      <strong>Failing:</strong> {clip(broken.map(({ kind, name }) => `the ${kind} ${name}`).join(", "), 300)}.
      The causes are below.
    </Callout>
  );
}

export function OverviewPage(): VNode {
  const eventlets = useLoad([], listEventlets, { everyMs: 2000 });
  return (
    <Page title="Overview">
      <Await loaded={eventlets}>
        {(all) => (
          <>
            <BrokenConnectors />
            <OpenLetters />
            {all.length === 0 ? (
              <HowToBegin />
            ) : (
              <>
                <LiveCharts />
                <EventletTable eventlets={all} />
              </>
            )}
            <div class="columns">
              <Connectors />
              <Nodes isCluster={reading.value?.stats.nodes != null} />
            </div>
          </>
        )}
      </Await>
    </Page>
  );
}
