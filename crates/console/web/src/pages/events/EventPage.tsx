import type { VNode } from "preact";
import { useEffect } from "preact/hooks";

import { hasStatus } from "../../api/http";
import { keyText } from "../../api/json";
import { causeId, getEvent } from "../../api/routes";
import type { EventDetails } from "../../api/types";
import { useLoad } from "../../lib/useLoad";
import { instanceLink, link } from "../../state/route";
import { may } from "../../state/session";
import { EventLine, typeOf } from "../../ui/events";
import { Await, Badge } from "../../ui/feedback";
import { Card, Facts, Page } from "../../ui/layout";
import { Time, Tree } from "../../ui/values";
import { Origin } from "./EventTable";

const MAX_CAUSES = 20;

/** The step that published it, in its instance's timeline. */
function stepLink({ event, time, eventlet, key = null }: EventDetails): string | undefined {
  if (eventlet === undefined || !may.value.read) return undefined;
  return instanceLink({ eventlet, key: keyText(key) }, { until: time, caused: event.$id });
}

/** The event, what caused it, and so on, as far as the history and the token go. */
async function loadChain(id: string, signal: AbortSignal): Promise<EventDetails[]> {
  const chain: EventDetails[] = [];
  for (let next: string | undefined = id; next !== undefined && chain.length <= MAX_CAUSES;) {
    try {
      const details: EventDetails = await getEvent(next, signal);
      chain.push(details);
      next = causeId(details.event);
    } catch (error) {
      if (chain.length === 0 || !hasStatus(error, 404, 410)) throw error;
      break;
    }
  }
  return chain;
}

function Chain({ chain }: { chain: EventDetails[] }): VNode {
  const entry = (details: EventDetails, index: number): VNode => {
    const [{ event, kind, time }, step] = [details, stepLink(details)];
    const isCut = causeId(event) !== undefined && index === chain.length - 1;
    return (
      <li key={event.$id} class="notable">
        <Time time={time} precise />
        <div>
          <p>
            <EventLine event={event} />
          </p>
          <p class="muted">
            {kind === "received" ? (
              "came from outside"
            ) : (
              <>
                published by <Origin details={details} />{" "}
                {causeId(event) === undefined ? (
                  <>
                    in <code class="hook">{event.$cause}</code>
                  </>
                ) : isCut ? (
                  "for an earlier event"
                ) : (
                  "for the event below"
                )}
                {step && (
                  <>
                    {" "}
                    · <a href={step}>See the step</a>
                  </>
                )}
              </>
            )}
          </p>
          {isCut && (
            <p class="muted">
              {chain.length > MAX_CAUSES
                ? "Open this event to go further back."
                : "That event is no longer stored, or your token may not see it."}
            </p>
          )}
        </div>
      </li>
    );
  };
  return <ol class="timeline">{chain.map(entry)}</ol>;
}

export function EventPage({ id }: { id: string }): VNode {
  const loaded = useLoad([id], (signal) => loadChain(id, signal));
  const [details] = loaded.data ?? [];
  return (
    <Page
      title={details ? typeOf(details.event) : "Event"}
      trail={[["Events", link(["events", "history"])]]}
      badge={details && <Badge tone="plain">{details.kind}</Badge>}
    >
      <Await loaded={loaded}>
        {(chain) =>
          details && (
            <div class="with-aside">
              <Card title="Attributes">
                <div class="padded stack">
                  <Tree
                    value={Object.fromEntries(
                      Object.entries(details.event).filter(([name]) => name !== "$id" && name !== "$cause"),
                    )}
                  />
                  <Facts
                    facts={[
                      ["Id", <code>{details.event.$id}</code>],
                      ["Time", <Time time={details.time} precise />],
                    ]}
                  />
                </div>
              </Card>
              <Card title="What caused it">
                <Chain chain={chain} />
              </Card>
            </div>
          )
        }
      </Await>
    </Page>
  );
}

/** Only the server knows which instance's timer or expiry published an event, so a link to that cause comes here first. */
export function ToCause({ id }: { id: string }): VNode {
  const loaded = useLoad([id], (signal) => getEvent(id, signal));
  const target = loaded.data && (stepLink(loaded.data) ?? link(["events", id]));
  useEffect(() => {
    if (target) location.replace(target);
  }, [target]);
  return (
    <Page title="Cause">
      <Await loaded={loaded}>{() => null}</Await>
    </Page>
  );
}
