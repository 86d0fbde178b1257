import { Code, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { call, get } from "../../api/http";
import { eventletPath, listEventlets } from "../../api/routes";
import type { Command, Eventlet } from "../../api/types";
import { count, plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { notify } from "../../state/notices";
import { appVersion } from "../../state/pulse";
import { eventletLink, go, link } from "../../state/route";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { Await, Status } from "../../ui/feedback";
import { Facts, Field, Options, Page } from "../../ui/layout";
import { LiveCharts } from "../../ui/LiveCharts";
import { NothingDeployed } from "../../ui/NothingDeployed";
import { validityText } from "../../ui/values";
import { COMMANDS, CommandButtons } from "./commands";
import { InstanceList } from "./InstanceList";
import { InstantiateDialog } from "./InstantiateDialog";

const MAX_CHOICES = 500;
const SCOPES = [
  ["all", "Its instances, and the creation of new ones"],
  ["instances", "Its instances only"],
  ["monitor", "The creation of new instances only"],
] as const;

function WholeDialog({
  eventlet,
  command,
  done,
  close,
}: {
  eventlet: Eventlet;
  command: Command;
  done: () => void;
  close: () => void;
}): VNode {
  const { verb, past, effect } = COMMANDS[command];
  const act = async (field: (name: string) => string): Promise<void> => {
    const query = { scope: field("scope") || undefined };
    const { instances } = await call<{ instances: number }>(
      "POST",
      `${eventletPath(eventlet.name)}/${command}`,
      { query },
    );
    notify(
      `${past} ${query.scope === "monitor" ? "the creation of instances" : plural(instances, "instance")}.`,
    );
    done();
  };
  return (
    <Dialog
      title={`${verb} all of ${eventlet.name}?`}
      verb={`${verb} all`}
      isDangerous={command === "complete"}
      act={act}
      close={close}
    >
      <p>
        It has {plural(eventlet.instances, "instance")}, and this goes to each, whatever the search shows.{" "}
        {effect}
      </p>
      {command !== "complete" && (
        <Field label="Scope">
          <select name="scope">
            <Options choices={SCOPES} />
          </select>
        </Field>
      )}
    </Dialog>
  );
}

function Declaration({ eventlet }: { eventlet: Eventlet }): VNode {
  const { instances, paused, keyless, key, filter, validity, publishes, source } = eventlet;
  const expiry = validityText(validity);
  return (
    <section class="card padded" aria-label="Declaration">
      <Facts
        inline
        facts={[
          ["Instances", count(instances) + (paused ? `, ${count(paused)} paused` : "")],
          ["Key", key.length ? <code>{key.join(", ")}</code> : "none"],
          ["Filter", filter ? <code>{filter}</code> : "all events"],
          ["Expiry", expiry || "never"],
          ["Publishes", publishes?.join(", ")],
          ["Events without a key", keyless > 0 && <span class="bad-text">{count(keyless)}</span>],
        ]}
      />
      {source && !may.value.admin && (
        <details>
          <summary>Source</summary>
          <pre tabIndex={0}>{source}</pre>
        </details>
      )}
    </section>
  );
}

function EventletView({ name, names }: { name: string; names: string[] }): VNode {
  const loaded = useLoad([], (signal) => get<Eventlet>(eventletPath(name), signal), { everyMs: 2000 });
  const [dialog, setDialog] = useState<Command | "instantiate" | undefined>(undefined);
  const [changes, setChanges] = useState(0);
  const [eventlet, close] = [loaded.data, () => setDialog(undefined)];
  const done = (): void => {
    loaded.reload();
    setChanges(changes + 1);
  };
  const actions = eventlet && may.value.admin && (
    <>
      <CommandButtons suffix=" all" order={setDialog} />
      {eventlet.file && (
        <a class="button" href={link(["editor"], { file: eventlet.file })}>
          <Code />
          Edit
        </a>
      )}
      <button class="primary" onClick={() => setDialog("instantiate")}>
        <Plus />
        Instantiate
      </button>
    </>
  );
  return (
    <Page title={name} badge={eventlet && <Status status={eventlet.status} />} actions={actions}>
      {names.length > 1 && <EventletChoice name={name} names={names} />}
      <Await loaded={loaded}>
        {(data) => (
          <>
            <Declaration eventlet={data} />
            <div class="where-roomy">
              <LiveCharts eventlet={name} />
            </div>
            <InstanceList eventlet={data} changes={changes} />
            {dialog === "instantiate" && <InstantiateDialog eventlet={data} done={done} close={close} />}
            {dialog && dialog !== "instantiate" && (
              <WholeDialog eventlet={data} command={dialog} done={done} close={close} />
            )}
          </>
        )}
      </Await>
    </Page>
  );
}

function EventletChoice({ name, names }: { name: string; names: string[] }): VNode {
  if (names.length <= 8) {
    return (
      <nav class="tabs" aria-label="Eventlets">
        {names.map((each) => (
          <a key={each} href={eventletLink(each)} aria-current={each === name ? "page" : undefined}>
            <bdi>{each}</bdi>
          </a>
        ))}
      </nav>
    );
  }
  const choices = [...new Set([...names.slice(0, MAX_CHOICES), name])].map((each) => [each, each] as const);
  return (
    <div>
      <select aria-label="Eventlet" onChange={(event) => go(eventletLink(event.currentTarget.value))}>
        <Options choices={choices} chosen={name} />
      </select>
    </div>
  );
}

export function InstancesPage({ name }: { name?: string }): VNode {
  const all = useLoad([appVersion.value], listEventlets);
  const largest = all.data?.toSorted((a, b) => b.instances - a.instances)[0]?.name;
  useEffect(() => {
    if (name === undefined && largest !== undefined) location.replace(eventletLink(largest));
  }, [name, largest]);
  if (name !== undefined)
    return <EventletView key={name} name={name} names={all.data?.map((each) => each.name) ?? []} />;
  return (
    <Page title="Instances">
      <Await loaded={all}>{({ length }) => length === 0 && <NothingDeployed />}</Await>
    </Page>
  );
}
