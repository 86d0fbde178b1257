// What only a search of the history can ask for.
import type { VNode } from "preact";

import { get } from "../../api/http";
import { localTime } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { route } from "../../state/route";
import { Field, Options } from "../../ui/layout";
import { QueryInput } from "../../ui/QueryInput";

const RANKS = [
  ["", "Newest"],
  ["priority", "Priority"],
  ["hierarchy", "Hierarchy"],
  ["type", "Type"],
  ["content", "Content"],
  ["rarity", "Rarity"],
] as const;

// Links hold UTC, and the form local time.
const toLocal = (time = ""): string =>
  Number.isNaN(Date.parse(time)) ? "" : localTime(Date.parse(time)).slice(0, 19);
const fromLocal = (text: string): string =>
  Number.isNaN(Date.parse(text)) ? "" : new Date(text).toISOString();

export function historyQuery(field: (name: string) => string): Record<string, string> {
  const correlation = field("correlation");
  return {
    from: fromLocal(field("from")),
    to: fromLocal(field("to")),
    words: field("words").trim(),
    correlation,
    id: correlation && field("member"),
    rank: field("rank"),
  };
}

export function HistoryFields(): VNode {
  const { from, to, words = "", correlation = "", id = "", rank = "" } = route.value.query;
  const sets = useLoad([], (signal) => get<{ correlations: { name: string }[] }>("correlations", signal));
  const names = sets.data?.correlations.map(({ name }) => name) ?? [correlation].filter(Boolean);
  return (
    <>
      <Field label="From">
        <QueryInput name="from" isTime value={toLocal(from)} />
      </Field>
      <Field label="Before">
        <QueryInput name="to" isTime value={toLocal(to)} />
      </Field>
      <Field label="Words" grows>
        <QueryInput name="words" value={words} />
      </Field>
      <Field label="Correlation">
        <select name="correlation">
          <Options
            choices={[["", "None"], ...names.map((name) => [name, name] as const)]}
            chosen={correlation}
          />
        </select>
      </Field>
      <Field label="Its id">
        <QueryInput name="member" value={id} />
      </Field>
      <Field label="First by">
        <select name="rank">
          <Options choices={RANKS} chosen={rank} />
        </select>
      </Field>
    </>
  );
}
