import { Download } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

import type { Query } from "../../api/http";
import { newestEvents } from "../../api/routes";
import type { EventDetails } from "../../api/types";
import { toCsv } from "../../lib/csv";
import { count, plural, sentence } from "../../lib/format";
import { useAction } from "../../lib/useAction";
import { gather } from "../../lib/usePages";
import { notify } from "../../state/notices";

const MAX_EVENTS = 100_000;

const FORMATS = {
  CSV: {
    file: "events.csv",
    type: "text/csv",
    write: (all: EventDetails[]) =>
      toCsv(
        all.map(({ event, time }) =>
          Object.assign({ $time: time }, event, { $time: time }, "$time" in event && { $time_: event.$time }),
        ),
      ),
  },
  "JSON Lines": {
    file: "events.jsonl",
    type: "application/x-ndjson",
    write: (all: EventDetails[]) => all.map(({ event }) => `${JSON.stringify(event)}\n`).join(""),
  },
};

function save(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** It exports what the search finds in the history, not only what is shown. */
export function ExportButtons({ query }: { query: Query }): VNode {
  const [action, leaving] = [useAction(), useRef(new AbortController())];
  useEffect(() => () => leaving.current.abort(), [leaving]);
  const exportAs = async ({ file, type, write }: (typeof FORMATS)["CSV"]): Promise<void> => {
    try {
      const { items, next } = await gather(
        (signal, at) => newestEvents(signal, { ...query, ...at }),
        MAX_EVENTS,
        leaving.current.signal,
      );
      if (items.length === 0) return notify("There are no events to export.", true);
      save(file, new Blob([write(items.reverse())], { type }));
      if (next === null) notify(`Exported ${plural(items.length, "event")}.`);
      else
        notify(
          `Exported only the latest ${count(MAX_EVENTS)} events. Narrow the search to get the others.`,
          true,
        );
    } catch (error) {
      if (!leaving.current.signal.aborted) notify(`Nothing was exported. ${sentence(error)}`, true);
    }
  };
  return (
    <>
      {Object.entries(FORMATS).map(([name, format]) => (
        <button
          key={name}
          aria-label={`Export ${name}`}
          aria-busy={action.isBusy}
          onClick={() => action.run(() => exportAs(format))}
        >
          <Download />
          {name}
        </button>
      ))}
    </>
  );
}
