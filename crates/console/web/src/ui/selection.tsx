// Choosing rows of a table, and acting on each.
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { clip, plural, sentence } from "../lib/format";
import { notify } from "../state/notices";

export interface Selection {
  /** Only rows that are in sight count, so nothing is done to one that a search has hidden. */
  chosen: string[];
  clear: () => void;
  allBox: VNode;
  box: (id: string, label: string) => VNode;
}

export function useSelection(ids: string[]): Selection {
  const [marked, setMarked] = useState<ReadonlySet<string>>(new Set());
  const chosen = ids.filter((id) => marked.has(id));
  const isAll = chosen.length > 0 && chosen.length === ids.length;
  const toggle = (id: string): void =>
    setMarked(new Set(marked.has(id) ? chosen.filter((other) => other !== id) : [...chosen, id]));
  return {
    chosen,
    clear: () => setMarked(new Set()),
    allBox: (
      <input
        type="checkbox"
        aria-label="Select all shown"
        checked={isAll}
        indeterminate={chosen.length > 0 && !isAll}
        onChange={() => setMarked(new Set(isAll ? [] : ids))}
      />
    ),
    box: (id, label) => (
      <input
        type="checkbox"
        aria-label={`Select ${label}`}
        checked={marked.has(id)}
        onChange={() => toggle(id)}
      />
    ),
  };
}

/** In order, since events that are retried must keep theirs. It goes on after a failure, and tells of both outcomes. */
export async function actOnEach(
  ids: string[],
  done: string,
  noun: string,
  act: (id: string) => Promise<unknown>,
): Promise<void> {
  const failures: string[] = [];
  for (const id of ids)
    await act(id).catch((error: unknown) => failures.push(`${clip(id, 60)}: ${sentence(error)}`));
  if (failures.length < ids.length) notify(`${done} ${plural(ids.length - failures.length, noun)}.`);
  if (failures.length > 0)
    notify(
      `Not ${done.toLowerCase()}: ${plural(failures.length, noun)}.\n${failures.slice(0, 3).join("\n")}`,
      true,
    );
  // The button that had the focus may go with its row.
  if (!document.activeElement?.closest("dialog, .page-head, .selection-bar"))
    document.activeElement?.closest<HTMLElement>(".scrolls")?.focus({ preventScroll: true });
}
