// Users' data on the page. All of it is text, and isolated so that it cannot reorder what is around it.
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { type Fields, type Json, isExact, isFields, keyText } from "../api/json";
import type { Validity } from "../api/types";
import { clip, count, localTime, plural, relative } from "../lib/format";
import { instanceLink } from "../state/route";

const FIRST_MEMBERS = 50;
const FIRST_CHARACTERS = 240;

const TURNS_TEXT = /[\u202a-\u202e\u2066-\u2069]/g;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16)}`;

function kindOf(value: Json): string {
  if (isExact(value)) return "number";
  return value === null ? "boolean" : typeof value;
}

/** On one line. */
export function Value({ value, length = 80 }: { value: Json | undefined; length?: number }): VNode {
  if (value === undefined) return <span class="muted">–</span>;
  return (
    <bdi class={`value ${kindOf(value)}`}>
      {clip(JSON.stringify(value), length).replace(TURNS_TEXT, escaped)}
    </bdi>
  );
}

function Leaf({ value }: { value: Json }): VNode {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && typeof value === "string" && value.length > FIRST_CHARACTERS;
  return (
    <>
      <Value value={value} length={isCut ? FIRST_CHARACTERS : Infinity} />
      {isCut && (
        <button class="link" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </>
  );
}

const membersOf = (value: Json): [string, Json][] =>
  Array.isArray(value) || isFields(value) ? Object.entries(value) : [];

function Member({ name, value, depth }: { name: string; value: Json; depth: number }): VNode {
  const size = membersOf(value).length;
  const [isOpen, setOpen] = useState(depth < 2 && size <= 8);
  const label = (
    <>
      <bdi class="name">{name}</bdi>{" "}
    </>
  );
  if (size === 0)
    return (
      <li>
        {label}
        <Leaf value={value} />
      </li>
    );
  return (
    <li>
      <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          {label}
          <span class="muted">{plural(size, Array.isArray(value) ? "item" : "field")}</span>
        </summary>
        {isOpen && <Tree value={value} depth={depth + 1} />}
      </details>
    </li>
  );
}

/** All of a value, of which large parts open on request. */
export function Tree({ value, depth = 0 }: { value: Json; depth?: number }): VNode {
  const [shown, setShown] = useState(FIRST_MEMBERS);
  const members = membersOf(value);
  if (members.length === 0)
    return (
      <p class="tree">
        <Leaf value={value} />
      </p>
    );
  return (
    <ul class="tree">
      {members.slice(0, shown).map(([name, member]) => (
        <Member key={name} name={name} value={member} depth={depth} />
      ))}
      {members.length > shown && (
        <li>
          <button class="link" onClick={() => setShown(shown * 4)}>
            {count(members.length - shown)} more
          </button>
        </li>
      )}
    </ul>
  );
}

export function Attributes({ fields, omit = [] }: { fields: Fields; omit?: string[] }): VNode {
  const shown = Object.entries(fields).filter(([name]) => !omit.includes(name));
  return (
    <span class="attributes">
      {shown.slice(0, 12).map(([name, value]) => (
        <span key={name}>
          <bdi class="name">{clip(name, 40)}</bdi>{" "}
          <Value value={value} length={typeof value === "object" ? 48 : 80} />{" "}
        </span>
      ))}
      {shown.length > 12 && <span class="muted">and {count(shown.length - 12)} more</span>}
    </span>
  );
}

/** Today's times leave the date out. With `now`, the engine's time, it also says how far off it is. */
export function Time({
  time,
  now,
  precise,
}: {
  time: string | number;
  now?: number;
  precise?: boolean;
}): VNode {
  const ms = new Date(time).getTime();
  if (Number.isNaN(ms)) return <bdi>{clip(String(time), 30)}</bdi>;
  const [day, clock = ""] = localTime(ms).split("T");
  const iso = new Date(ms).toISOString();
  return (
    <time dateTime={iso} title={iso}>
      {day !== localTime(Date.now()).split("T")[0] && `${day} `}
      {precise ? clock : clock.slice(0, 8)}
      {now !== undefined && <span class="muted"> {relative(ms - now)}</span>}
    </time>
  );
}

export function keyLabel(key: string): string {
  return key.trim() === key && key !== "" ? key : JSON.stringify(key);
}

export function InstanceLink({
  eventlet,
  instanceKey,
  isBare,
}: {
  eventlet: string;
  instanceKey: Json;
  isBare?: boolean;
}): VNode {
  const key = keyText(instanceKey);
  const label = instanceKey === null ? isBare && "The only instance" : clip(keyLabel(key), 60);
  return (
    <a href={instanceLink({ eventlet, key })}>
      {!isBare && (
        <>
          <bdi>{eventlet}</bdi>{" "}
        </>
      )}
      <bdi>{label}</bdi>
    </a>
  );
}

export function validityText({ timeout, rate, at, until }: Validity): string {
  const parts = [
    timeout && `${timeout} without an event`,
    rate && `fewer than ${rate}`,
    at && `at ${at}`,
    until && `on ${until}`,
  ];
  return parts.filter(Boolean).join(", or ");
}
