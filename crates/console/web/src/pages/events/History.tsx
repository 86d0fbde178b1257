import { Inbox, SearchX } from "lucide-preact";
import type { VNode } from "preact";

import type { Query } from "../../api/http";
import { newestEvents } from "../../api/routes";
import { usePages } from "../../lib/usePages";
import { Await, Empty, MoreRows } from "../../ui/feedback";
import { EventTable } from "./EventTable";

export function History({ query }: { query: Query }): VNode {
  const pages = usePages([query], (signal, at) => newestEvents(signal, { ...query, ...at }));
  const nothing = Object.values(query).some(Boolean) ? (
    <Empty Icon={SearchX} title="No event matches">
      Put text in single quotes, as in <code>type = 'Reading'</code>.
    </Empty>
  ) : (
    <Empty Icon={Inbox} title="No events yet">
      The history keeps all that the server receives, and all that eventlets publish.
    </Empty>
  );
  return (
    <>
      <Await loaded={pages} label="Searching the history…">
        {({ items }) => (items.length ? <EventTable events={items} namesPublishers /> : nothing)}
      </Await>
      <MoreRows pages={pages} />
    </>
  );
}
