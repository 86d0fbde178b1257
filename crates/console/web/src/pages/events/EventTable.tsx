import type { VNode } from "preact";

import type { EventDetails } from "../../api/types";
import { may } from "../../state/session";
import { CauseLink, EventAttributes, EventType } from "../../ui/events";
import { ACTIONS_HEADING, Table } from "../../ui/layout";
import { InstanceLink, Time } from "../../ui/values";

export function Origin({ details: { kind, eventlet, key = null } }: { details: EventDetails }): VNode {
  if (eventlet === undefined) return <span class="muted">{kind}</span>;
  return may.value.read ? <InstanceLink eventlet={eventlet} instanceKey={key} /> : <bdi>{eventlet}</bdi>;
}

/** A stream does not say who published an event. */
export function EventTable({
  events,
  namesPublishers,
}: {
  events: EventDetails[];
  namesPublishers: boolean;
}): VNode {
  return (
    <div class="event-table">
      <Table
        label="Events found"
        columns={["Time", "Type", "Attributes", namesPublishers ? "Publisher" : "Kind", ACTIONS_HEADING]}
      >
        {events.map((details) => (
          <tr key={details.event.$id}>
            <td>
              <Time time={details.time} precise />
            </td>
            <th scope="row">
              <EventType event={details.event} />
            </th>
            <td class="fills">
              <EventAttributes event={details.event} />
            </td>
            <td>
              {namesPublishers ? <Origin details={details} /> : <span class="muted">{details.kind}</span>}
            </td>
            <td>
              <CauseLink event={details.event} />
            </td>
          </tr>
        ))}
      </Table>
    </div>
  );
}
