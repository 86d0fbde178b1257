import { Pencil, Play, Route } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { get, hasStatus } from "../../api/http";
import { type Process, type Progress, type Tokens, processPath } from "../../api/processes";
import { callInstance } from "../../api/routes";
import { clip, count, plural } from "../../lib/format";
import { VERBATIM } from "../../lib/forms";
import { useLoad } from "../../lib/useLoad";
import { eventletLink, go, instanceLink, link, route } from "../../state/route";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { Await, Empty, Failure } from "../../ui/feedback";
import { Card, Field, Options, Page } from "../../ui/layout";
import { keyLabel } from "../../ui/values";
import { NewFile } from "../editor/NewFile";
import { Diagram } from "./Diagram";
import { Tasks, VARIABLES_FIELD, variablesIn } from "./Tasks";

interface Shown {
  tokens: Tokens["tokens"];
  passed: string[];
  caption: string;
}

const NOTHING: Shown = { tokens: {}, passed: [], caption: "" };

async function loadShown(name: string, key: string | undefined, signal: AbortSignal): Promise<Shown> {
  if (key === undefined) {
    const { tokens, counted, complete } = await get<Tokens>(`${processPath(name)}/tokens`, signal);
    return {
      tokens,
      passed: [],
      caption: complete ? plural(counted, "instance") : `The first ${count(counted)} instances`,
    };
  }
  try {
    const { state } = await callInstance<{ state: Progress }>("GET", { eventlet: name, key }, "", { signal });
    const tokens = Object.fromEntries(
      state.at.map((id) => [id, state.at.filter((other) => other === id).length]),
    );
    return { tokens, passed: state.passed, caption: `The instance ${clip(keyLabel(key), 40)}` };
  } catch (error) {
    if (hasStatus(error, 404))
      return { ...NOTHING, caption: `The instance ${clip(keyLabel(key), 40)} is not running` };
    throw error;
  }
}

function Live({ process: { name, title, file } }: { process: Process }): VNode {
  const key = route.value.query.instance;
  const shown = useLoad([name, key], (signal) => loadShown(name, key, signal), { everyMs: 1000 });
  const [{ tokens, passed, caption }, [isStarting, setStarting]] = [shown.data ?? NOTHING, useState(false)];
  const start = async (field: (name: string) => string): Promise<void> => {
    const address = { eventlet: name, key: field("key") };
    const isRunning = await callInstance("GET", address).then(
      () => true,
      () => false,
    );
    if (isRunning) throw new Error("An instance with this key is running.");
    await callInstance("PUT", address, "", {
      body: JSON.stringify({ params: variablesIn(field("variables")) }),
    });
    go(link(["processes", name], { instance: address.key }));
  };
  const actions = (
    <>
      <a href={key === undefined ? eventletLink(name) : instanceLink({ eventlet: name, key })}>
        {caption || "Instances"}
      </a>
      {key !== undefined && (
        <a class="button" href={link(["processes", name])}>
          Show all
        </a>
      )}
      {may.value.admin && (
        <>
          <button onClick={() => setStarting(true)}>
            <Play />
            Start
          </button>
          <a class="button" href={link(["editor"], { file })}>
            <Pencil />
            Edit
          </a>
        </>
      )}
    </>
  );
  return (
    <>
      <Card title={title} actions={actions}>
        <Failure error={shown.error} />
        <Diagram process={name} tokens={tokens} passed={passed} />
      </Card>
      <Tasks process={name} />
      {isStarting && (
        <Dialog title={`Start ${title}`} verb="Start" act={start} close={() => setStarting(false)}>
          <Field label="Key">
            <input name="key" required {...VERBATIM} />
          </Field>
          {VARIABLES_FIELD}
        </Dialog>
      )}
    </>
  );
}

export function ProcessesPage(): VNode {
  const processes = useLoad(
    [],
    async (signal) => (await get<{ processes: Process[] }>("processes", signal)).processes,
    { everyMs: 3000 },
  );
  const all = processes.data ?? [];
  const process = all.find(({ name }) => name === route.value.path[1]) ?? all[0];
  const actions = (
    <>
      {all.length > 1 && (
        <select
          aria-label="Process"
          onChange={({ currentTarget }) => go(link(["processes", currentTarget.value]))}
        >
          <Options choices={all.map(({ name, title }) => [name, title])} chosen={process?.name} />
        </select>
      )}
      {may.value.admin && <NewFile noun="process" extension=".bpmn" placeholder="order" />}
    </>
  );
  return (
    <Page title="Processes" actions={actions}>
      <Await loaded={processes}>
        {() =>
          process ? (
            <Live key={process.name} process={process} />
          ) : (
            <div class="card">
              <Empty Icon={Route} title="The app has no processes">
                A .bpmn or .epml file in the app runs, with an instance for each key.
              </Empty>
            </div>
          )
        }
      </Await>
    </Page>
  );
}
