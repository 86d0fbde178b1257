import type { VNode } from "preact";
import { useId } from "preact/hooks";

import { newestEvents } from "../../api/routes";
import { findSensors } from "../../api/sensors";
import { VERBATIM } from "../../lib/forms";
import { useLoad } from "../../lib/useLoad";
import { Field, Options } from "../../ui/layout";

const TESTS = [
  ["=", "is"],
  ["<>", "is not"],
  [">", "is more than"],
  [">=", "is at least"],
  ["<", "is less than"],
  ["<=", "is at most"],
  ["LIKE", "contains"],
] as const;
const KEYWORDS = /^(and|or|not|in|is|like|between|escape|null|true|false)$/i;

const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;

function condition(attribute: string, test: string, value: string): string {
  const isPlain = /^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(attribute) && !KEYWORDS.test(attribute);
  const name = isPlain ? attribute : `\`${attribute.replaceAll("`", "``")}\``;
  if (test === "LIKE") return `${name} LIKE ${quoted(`%${value.replace(/[%_!]/g, "!$&")}%`)} ESCAPE '!'`;
  return `${name} ${test} ${/^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(value) ? value : quoted(value)}`;
}

/** Those of the latest events of that kind, and those that the sensor's description names. */
async function attributesOf(type: string, sensors: string, signal: AbortSignal): Promise<string[]> {
  const first = sensors.split(" ")[0];
  const sensor = first
    ? (await findSensors(signal, { at: first })).sensors.find((it) => it.sensor === first)
    : undefined;
  const { items } = await newestEvents(signal, {
    limit: 50,
    filter: sensor?.filter ?? `type = ${quoted(type)}`,
  });
  const names = [...(sensor?.attributes ?? []), ...items.flatMap(({ event }) => Object.keys(event))];
  return [...new Set(names)].filter((name) => !name.startsWith("$"));
}

interface Props {
  type: string;
  sensors: string;
  filter: string;
  set: (filter: string) => void;
}

/** Adds a condition to a filter. */
export function FilterForm({ type, sensors, filter, set }: Props): VNode {
  const [list, { data: attributes = [] }] = [
    useId(),
    useLoad([type, sensors], (signal) => attributesOf(type, sensors, signal)),
  ];
  const add = (event: SubmitEvent & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    const field = (name: string): string => (new FormData(event.currentTarget).get(name) as string).trim();
    const before = /\bor\b|\|\|/i.test(filter) ? `(${filter})` : filter.trim();
    set([before, condition(field("attribute"), field("test"), field("value"))].filter(Boolean).join(" AND "));
    event.currentTarget.reset();
  };
  return (
    <form class="condition" aria-label="New condition" onSubmit={add}>
      <Field label="Attribute">
        <input name="attribute" list={list} required {...VERBATIM} />
      </Field>
      <datalist id={list}>
        <Options choices={attributes.map((name) => [name, name])} />
      </datalist>
      <select name="test" aria-label="Test">
        <Options choices={TESTS} />
      </select>
      <input name="value" aria-label="Value" placeholder="Value" {...VERBATIM} />
      <button>Add to the filter</button>
    </form>
  );
}
