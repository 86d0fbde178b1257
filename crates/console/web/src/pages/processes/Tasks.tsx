import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../../api/http";
import { type Fields, type Json, isFields, keyText, parse } from "../../api/json";
import { type Task, type TasksOfInstance, processPath } from "../../api/processes";
import { getPage } from "../../api/routes";
import { clip } from "../../lib/format";
import { VERBATIM } from "../../lib/forms";
import { usePages } from "../../lib/usePages";
import { notify } from "../../state/notices";
import { link } from "../../state/route";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { Await, MoreRows } from "../../ui/feedback";
import { ACTIONS_HEADING, Card, Field, Options, Table } from "../../ui/layout";
import { Attributes, Time, Tree, keyLabel } from "../../ui/values";

const YES_OR_NO = [
  ["", ""],
  ["true", "Yes"],
  ["false", "No"],
] as const;

export const VARIABLES_FIELD = (
  <Field label="Variables" hint="A JSON object">
    <textarea name="variables" rows={3} placeholder='{ "approved": true }' {...VERBATIM} />
  </Field>
);

export function variablesIn(text: string): Fields {
  const variables = parse(text.trim() || "{}");
  if (!isFields(variables)) throw new Error("The variables must be a JSON object.");
  return variables;
}

function valueOf(type: string, text: string): Json {
  if (type === "text") return text;
  return /^-?[1-9]\d*$/.test(text) ? parse(text) : type === "number" ? Number(text) : text === "true";
}

interface Props {
  process: string;
  instance: TasksOfInstance;
  task: Task;
  done: () => void;
  close: () => void;
}

function CompleteDialog({ process, instance, task, done, close }: Props): VNode {
  const act = async (field: (name: string) => string): Promise<void> => {
    const given = task.fields
      .map(({ name, type }, index) => [name, type, field(`field${index}`)] as const)
      .filter(([, , text]) => text);
    const variables = task.fields.length
      ? Object.fromEntries(given.map(([name, type, text]) => [name, valueOf(type, text)]))
      : variablesIn(field("variables"));
    await call("POST", `${processPath(process)}/instances/-/tasks/${encodeURIComponent(task.task)}`, {
      query: { keyText: keyText(instance.key), token: task.token },
      body: JSON.stringify(variables),
    });
    notify(`${task.name} is completed.`);
    done();
  };
  return (
    <Dialog title={task.name} verb="Complete" act={act} close={close}>
      <Tree value={instance.variables} />
      {task.fields.map(({ name, type }, index) => (
        <Field key={name} label={name}>
          {type === "boolean" ? (
            <select name={`field${index}`} required>
              <Options choices={YES_OR_NO} />
            </select>
          ) : type === "number" ? (
            <input name={`field${index}`} type="number" step="any" />
          ) : (
            <input name={`field${index}`} />
          )}
        </Field>
      ))}
      {task.fields.length === 0 && VARIABLES_FIELD}
    </Dialog>
  );
}

export function Tasks({ process }: { process: string }): VNode {
  const pages = usePages(
    [process],
    (signal, at) => getPage<TasksOfInstance>(`${processPath(process)}/tasks`, "instances", signal, at),
    { everyMs: 1000 },
  );
  const [chosen, choose] = useState<Pick<Props, "instance" | "task"> | undefined>(undefined);
  const row = (instance: TasksOfInstance, task: Task): VNode => (
    <tr key={`${task.token} ${keyText(instance.key)}`}>
      <th scope="row">{task.name}</th>
      <td>
        <a href={link(["processes", process], { instance: keyText(instance.key) })}>
          {clip(keyLabel(keyText(instance.key)), 40)}
        </a>
      </td>
      <td>
        <Time time={task.since} />
      </td>
      <td>{may.value.publish && <button onClick={() => choose({ instance, task })}>Complete</button>}</td>
      <td>
        <Attributes fields={instance.variables} />
      </td>
    </tr>
  );
  return (
    <Card title="User tasks">
      <Await loaded={pages}>
        {({ items }) =>
          items.length === 0 ? (
            <p class="padded muted">None is open.</p>
          ) : (
            <Table label="Open tasks" columns={["Task", "Instance", "Since", ACTIONS_HEADING, "Variables"]}>
              {items.flatMap((instance) => instance.tasks.map((task) => row(instance, task)))}
            </Table>
          )
        }
      </Await>
      <MoreRows pages={pages} />
      {chosen && (
        <CompleteDialog process={process} {...chosen} done={pages.reload} close={() => choose(undefined)} />
      )}
    </Card>
  );
}
