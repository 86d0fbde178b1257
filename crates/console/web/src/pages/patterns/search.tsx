import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { type Sensors, findSensors } from "../../api/sensors";
import { VERBATIM } from "../../lib/forms";
import { type Pace, sleep } from "../../lib/polling";
import { type Loaded, useLoad } from "../../lib/useLoad";
import { Field } from "../../ui/layout";

const TYPING_PAUSE_MS = 200;
const FIELDS = {
  observes: ["Observes", "temperature"],
  at: ["At", "aisle 3"],
  near: ["Near", "56.15,10.2,500"],
} as const;

/** The fields to show, and what they find. */
export function useSensorSearch(names: (keyof typeof FIELDS)[], pace?: Pace): [VNode[], Loaded<Sensors>] {
  const [search, setSearch] = useState<Record<string, string>>({});
  const load = async (signal: AbortSignal): Promise<Sensors> => {
    await sleep(TYPING_PAUSE_MS, signal);
    return findSensors(signal, search);
  };
  const fields = names.map((name) => (
    <Field key={name} label={FIELDS[name][0]} grows>
      <input
        type="search"
        placeholder={FIELDS[name][1]}
        onInput={({ currentTarget }) => setSearch({ ...search, [name]: currentTarget.value })}
        {...VERBATIM}
      />
    </Field>
  ));
  return [fields, useLoad([search], load, pace)];
}
