import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";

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

function identifier(name: string): string {
  const isPlain = /^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(name) && !KEYWORDS.test(name);
  return isPlain ? name : `\`${name.replaceAll("`", "``")}\``;
}

/** `Fridge.temp` is an attribute of another input, if one has that name. */
function operand(value: string, inputs: string[]): string {
  if (/^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(value)) return value;
  const [, first = "", attribute = ""] = /^`?([^.`]+)`?\.(.+)$/.exec(value) ?? [];
  const input =
    inputs.find((name) => name === first) ??
    inputs.find((name) => name.toLowerCase() === first.toLowerCase());
  return input === undefined ? quoted(value) : `${identifier(input)}.${identifier(attribute)}`;
}

function condition(attribute: string, test: string, value: string, inputs: string[]): string {
  if (test !== "LIKE") return `${identifier(attribute)} ${test} ${operand(value, inputs)}`;
  return `${identifier(attribute)} LIKE ${quoted(`%${value.replace(/[%_!]/g, "!$&")}%`)} ESCAPE '!'`;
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
  inputs: string[];
  filter: string;
  set: (filter: string) => void;
}

/** Adds a condition to a filter. */
export function FilterForm({ type, sensors, inputs, filter, set }: Props): VNode {
  const [list, { data: attributes = [] }] = [
    useId(),
    useLoad([type, sensors], (signal) => attributesOf(type, sensors, signal)),
  ];
  const [wasMistyped, setMistyped] = useState(false);
  const add = (event: SubmitEvent & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    const field = (name: string): string => (new FormData(event.currentTarget).get(name) as string).trim();
    const isMistyped = /^[<>]=?$/.test(field("test")) && /^-?\d+,\d+$/.test(field("value"));
    setMistyped(isMistyped);
    if (isMistyped) return;
    const before = /\bor\b|\|\|/i.test(filter) ? `(${filter})` : filter.trim();
    set(
      [before, condition(field("attribute"), field("test"), field("value"), inputs)]
        .filter(Boolean)
        .join(" AND "),
    );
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
      {wasMistyped && (
        <p role="alert" class="bad-text">
          Write a number with a point and no comma, such as 8.5.
        </p>
      )}
      <button>Add to the filter</button>
    </form>
  );
}
