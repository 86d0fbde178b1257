import type { ComponentChildren, VNode } from "preact";

import type { Deployment, Files } from "../../api/types";
import { plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { notify } from "../../state/notices";
import { takePulse } from "../../state/pulse";
import { Dialog } from "../../ui/Dialog";
import { Await, Callout, Message } from "../../ui/feedback";
import { Facts } from "../../ui/layout";
import { Differences } from "./Differences";

interface Props {
  title: string;
  verb: string;
  before: Files;
  after: Files;
  request: (dryRun: boolean, signal?: AbortSignal) => Promise<Deployment>;
  done: () => void;
  close: () => void;
  children?: ComponentChildren;
}

function Plan({ added, changed, removed, migrated, warnings }: Deployment): VNode {
  const migrations = Object.entries(migrated).map(
    ([name, instances]) => `${plural(instances, "instance")} of ${name}`,
  );
  return (
    <>
      <p>It was tried on the live instances, and each keeps its state.</p>
      <Facts
        inline
        facts={[
          ["Adds", added.join(", ")],
          ["Changes", changed.join(", ")],
          ["Removes", removed.join(", ")],
          ["Migrates", migrations.join(", ")],
        ]}
      />
      {warnings.map((warning) => (
        <Callout key={warning} tone="warn">
          <Message text={warning.split("\n")[0] ?? ""} />
        </Callout>
      ))}
    </>
  );
}

const changesPattern = (before: Files, after: Files): boolean =>
  Object.entries(before).some(
    ([name, text]) =>
      typeof text === "string" &&
      Object.hasOwn(after, name) &&
      after[name] !== text &&
      (name.endsWith(".rq") || (name.endsWith(".bpmn") && /<\w+:(pattern|input)[\s/]/.test(text))),
  );

/** Shows what a deployment would do, or why it would be refused, before it is made. */
export function DeployDialog({ title, verb, before, after, request, done, close, children }: Props): VNode {
  const plan = useLoad([], (signal) => request(true, signal));
  const act = async (): Promise<void> => {
    const { version } = await request(false);
    notify(`Version ${version} is deployed.`);
    await takePulse();
    done();
  };
  return (
    <Dialog title={title} verb={verb} isWide isBlocked={!plan.data} act={act} close={close}>
      {children}
      <Await loaded={plan} label="Trying it on the live instances…">
        {(data) => <Plan {...data} />}
      </Await>
      {changesPattern(before, after) && (
        <p>
          A changed pattern or stream query starts with the events that wait in the old one. What those alone
          match is not published.
        </p>
      )}
      <Differences before={before} after={after} />
    </Dialog>
  );
}
