import { Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { get, hasStatus } from "../../api/http";
import { type Address, callInstance, engineTime, eventletPath } from "../../api/routes";
import type { Eventlet, Instance } from "../../api/types";
import { clip, plural, sentence } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { eventletLink, link } from "../../state/route";
import { may } from "../../state/session";
import { Await, Status } from "../../ui/feedback";
import { Card, Facts, Page } from "../../ui/layout";
import { Time, Tree, keyLabel, validityText } from "../../ui/values";
import { InstanceCommands } from "../instances/commands";
import { InstantiateDialog } from "../instances/InstantiateDialog";
import { Plot } from "./Plot";
import { Timeline } from "./Timeline";
import { useTrace } from "./useTrace";

interface Present {
  instance?: Instance;
  /** Why there is none. */
  absence?: string;
  now?: number;
}

async function loadPresent(address: Address, signal: AbortSignal): Promise<Present> {
  try {
    const [instance, now] = await Promise.all([
      callInstance<Instance>("GET", address, "", { signal }),
      engineTime(signal),
    ]);
    return { instance, now };
  } catch (error) {
    if (hasStatus(error, 404)) return { absence: sentence(error) };
    throw error;
  }
}

function Standing({
  instance: { state, params, timers, validity, expires, kept, waitingFor, status },
  now,
}: Present & { instance: Instance }): VNode {
  const running = status === "paused" ? undefined : now;
  return (
    <>
      <Card title="State">
        <div class="padded">
          <Tree value={state} />
        </div>
      </Card>
      <Card title="Timers">
        <div class="padded">
          {Object.keys(timers).length === 0 && <p class="muted">None is set.</p>}
          <Facts
            facts={Object.entries(timers)
              .slice(0, 100)
              .map(([name, due]) => [name, <Time time={due} now={running} />])}
          />
          {Object.keys(timers).length > 100 && (
            <p class="muted">{plural(Object.keys(timers).length, "timer")} in all</p>
          )}
        </div>
      </Card>
      <Card title="Life">
        <div class="padded">
          <Facts
            facts={[
              ["Validity", validityText(validity) || "It never expires"],
              ["Expires", expires && <Time time={expires} now={running} />],
              ["Kept for it", kept > 0 && plural(kept, "event")],
              ["Waits for", waitingFor.join(", ")],
              ["Parameters", Object.keys(params).length > 0 && <Tree value={params} />],
            ]}
          />
        </div>
      </Card>
    </>
  );
}

export function InstancePage({ address }: { address: Address }): VNode {
  const { eventlet: name, key } = address;
  const eventlet = useLoad([], (signal) => get<Eventlet>(eventletPath(name), signal));
  const present = useLoad([], (signal) => loadPresent(address, signal), { everyMs: 1000 });
  const [trace, [isInstantiating, setInstantiating]] = [useTrace(address), useState(false)];
  const { instance, absence } = present.data ?? {};
  const isProcess = /\.(bpmn|epml)$/i.test(eventlet.data?.file ?? "") && !eventlet.data?.partOf;
  const done = (): void => {
    present.reload();
    trace.reload();
  };
  const actions =
    may.value.admin &&
    (instance ? (
      <InstanceCommands
        eventlet={name}
        keys={[key]}
        commands={[instance.status === "paused" ? "resume" : "pause", "complete"]}
        done={done}
      />
    ) : (
      absence &&
      eventlet.data && (
        <button onClick={() => setInstantiating(true)}>
          <Plus />
          Instantiate
        </button>
      )
    ));
  return (
    <Page
      title={eventlet.data?.key.length === 0 ? "The only instance" : clip(keyLabel(key), 120)}
      trail={[[name, eventletLink(name)]]}
      badge={present.data && <Status status={instance?.status ?? "not live"} />}
      actions={
        <>
          {isProcess && (
            <a class="button" href={link(["processes", name], { instance: key })}>
              Show on the diagram
            </a>
          )}
          {actions}
        </>
      }
    >
      <div class="with-aside">
        <div class="stack">
          <Await loaded={present}>
            {(data) =>
              data.instance ? (
                <Standing instance={data.instance} now={data.now} />
              ) : (
                <Card title="State">
                  <p class="padded muted">
                    {absence}.{!!trace.data?.steps.length && " Its timeline remains."}
                  </p>
                </Card>
              )
            }
          </Await>
        </div>
        <div class="stack">
          {trace.data && <Plot steps={trace.data.steps} />}
          <Timeline trace={trace} />
        </div>
      </div>
      {isInstantiating && eventlet.data && (
        <InstantiateDialog
          eventlet={eventlet.data}
          fixedKey={key}
          done={done}
          close={() => setInstantiating(false)}
        />
      )}
    </Page>
  );
}
