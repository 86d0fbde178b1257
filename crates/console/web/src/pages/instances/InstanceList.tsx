import { Boxes, RefreshCw, Search, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { type Json, isFields, keyText, parse, plain } from "../../api/json";
import { eventletPath, getPage } from "../../api/routes";
import type { Eventlet, Instance } from "../../api/types";
import { clip, count } from "../../lib/format";
import { submitting } from "../../lib/forms";
import { useLoad } from "../../lib/useLoad";
import { type PageSource, gather, usePages } from "../../lib/usePages";
import { route, setQuery } from "../../state/route";
import { may } from "../../state/session";
import { Await, Empty, Failure, MoreRows, Status } from "../../ui/feedback";
import { Field, Options, Table } from "../../ui/layout";
import { QueryInput } from "../../ui/QueryInput";
import { type Selection, useSelection } from "../../ui/selection";
import { InstanceLink, Time, Value } from "../../ui/values";
import { InstanceCommands } from "./commands";

const MAX_STATE_COLUMNS = 6;
const MAX_SELECTED = 10_000;
const STATUSES = [
  ["", "Live"],
  ["active", "Active"],
  ["paused", "Paused"],
  ["waiting", "Waiting"],
  ["pending", "Pending"],
  ["barred", "Barred"],
] as const;

function member(state: Json, name: string): Json | undefined {
  return isFields(state) && Object.hasOwn(state, name) ? state[name] : undefined;
}

/** The server joins the parts of a compound key with NUL. One may be typed as it is shown, whole or in part. */
function storedPrefix(typed: string): string {
  for (const ending of typed.startsWith("[") ? ["", "]", '"]', '""]'] : []) {
    try {
      const parts = parse(typed + ending);
      if (Array.isArray(parts)) return parts.map(plain).join("\0");
    } catch {
      continue;
    }
  }
  return typed;
}

function Rows({
  eventlet,
  instances,
  filter,
  selection,
}: {
  eventlet: string;
  instances: Instance[];
  filter: string;
  selection?: Selection;
}): VNode {
  const names = [...new Set(instances.flatMap(({ state }) => (isFields(state) ? Object.keys(state) : [])))];
  // Of a wide state, what is searched for matters most.
  const sought = names.length > MAX_STATE_COLUMNS ? names.filter((name) => filter.includes(name)) : [];
  const shown = [...new Set([...sought, ...names])].slice(0, MAX_STATE_COLUMNS);
  const headings = shown.length ? shown.map((name) => <code key={name}>{clip(name, 24)}</code>) : ["State"];
  return (
    <Table
      label="Instances found"
      columns={[...(selection ? [selection.allBox] : []), "Key", "Status", ...headings, "Expires"]}
    >
      {instances.map(({ key, status, state, expires }) => (
        <tr key={keyText(key)}>
          {selection && <td>{selection.box(keyText(key), keyText(key))}</td>}
          <th scope="row">
            <InstanceLink eventlet={eventlet} instanceKey={key} isBare />
          </th>
          <td>
            <Status status={status} />
          </td>
          {shown.map((name) => (
            <td key={name}>
              <Value value={member(state, name)} length={shown.length > 3 ? 32 : 64} />
            </td>
          ))}
          {shown.length === 0 && (
            <td>
              <Value value={state} />
            </td>
          )}
          <td>{expires ? <Time time={expires} /> : <span class="muted">–</span>}</td>
        </tr>
      ))}
    </Table>
  );
}

interface BarProps {
  eventlet: string;
  selection: Selection;
  /** The search, if all its rows so far are selected and it has more. */
  source?: PageSource<Instance>;
  done: () => void;
}

function SelectionBar({ eventlet, selection, source, done }: BarProps): VNode {
  const [wantsAll, setWantsAll] = useState(false);
  const all = useLoad([wantsAll], async (signal) =>
    wantsAll && source ? gather(source, MAX_SELECTED, signal) : undefined,
  );
  const keys = all.data?.items.map(({ key }) => keyText(key)) ?? selection.chosen;
  return (
    <div class="selection-bar" role="group" aria-label="Selection">
      <strong>
        {all.data?.next && "The first "}
        {count(keys.length)} selected
      </strong>
      <InstanceCommands eventlet={eventlet} keys={keys} done={done} />
      {source && !all.data && (
        <button class="quiet" aria-busy={wantsAll} onClick={() => setWantsAll(true)}>
          Select all that match
        </button>
      )}
      <button class="quiet" onClick={selection.clear}>
        Clear
      </button>
      <Failure error={all.error} retry={all.reload} />
    </div>
  );
}

/** `changes` counts the commands that were given around it. */
export function InstanceList({
  eventlet: { name, key, instances },
  changes,
}: {
  eventlet: Eventlet;
  changes: number;
}): VNode {
  const { prefix = "", filter = "", status = "" } = route.value.query;
  const query = { prefix, filter, status };
  const source: PageSource<Instance> = (signal, at) =>
    getPage(`${eventletPath(name)}/instances`, "instances", signal, {
      ...query,
      prefix: key.length > 1 ? storedPrefix(prefix) : prefix,
      ...at,
    });
  const pages = usePages([query], source, { everyMs: 2000, isCostly: true });
  const { reload } = pages;
  useEffect(() => (changes > 0 ? reload() : undefined), [changes, reload]);
  const selection = useSelection(pages.data?.items.map((each) => keyText(each.key)) ?? []);
  const search = submitting((field) => {
    const next = { prefix: field("prefix"), filter: field("filter").trim(), status: field("status") };
    if (JSON.stringify(next) === JSON.stringify(query)) reload();
    setQuery(next);
  });
  const example =
    Object.entries(pages.data?.items[0]?.state ?? {}).find(([, value]) => typeof value === "number")?.[0] ??
    "count";
  const nothing =
    prefix || filter || status ? (
      <Empty Icon={SearchX} title="No instance matches">
        The start of a key is case-sensitive, and so are the names in a filter.
      </Empty>
    ) : (
      <Empty Icon={Boxes} title="No instances yet">
        The first event for a key creates one.
      </Empty>
    );
  return (
    <section class="card" aria-label="Instances">
      <form class="toolbar" role="search" onSubmit={search}>
        {key.length > 0 && (
          <Field label="Key starts with">
            <QueryInput name="prefix" placeholder={key[0]} value={prefix} />
          </Field>
        )}
        <Field label="Filter over state" grows>
          <QueryInput name="filter" class="code" placeholder={`${example} > 8`} value={filter} />
        </Field>
        <Field label="Status">
          <select name="status" onChange={(event) => event.currentTarget.form?.requestSubmit()}>
            <Options choices={STATUSES} chosen={status} />
          </select>
        </Field>
        <button>
          <Search />
          Search
        </button>
        <button
          type="button"
          class="icon"
          aria-label="Refresh"
          title="Refresh"
          aria-busy={pages.isLoading}
          onClick={reload}
        >
          <RefreshCw />
        </button>
      </form>
      <Await loaded={pages} label={filter ? `Searching ${count(instances)} instances…` : undefined}>
        {({ items }) =>
          items.length ? (
            <Rows
              eventlet={name}
              instances={items}
              filter={filter}
              selection={may.value.admin ? selection : undefined}
            />
          ) : (
            nothing
          )
        }
      </Await>
      <MoreRows pages={pages} />
      {selection.chosen.length > 0 && (
        <SelectionBar
          key={JSON.stringify([query, selection.chosen.length])}
          eventlet={name}
          selection={selection}
          source={
            selection.chosen.length === pages.data?.items.length && pages.data.next !== null
              ? source
              : undefined
          }
          done={reload}
        />
      )}
    </section>
  );
}
