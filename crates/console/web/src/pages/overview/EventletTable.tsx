import type { VNode } from "preact";
import { useState } from "preact/hooks";

import type { Eventlet } from "../../api/types";
import { clip, count, duration, rate } from "../../lib/format";
import { VERBATIM } from "../../lib/forms";
import { latest, reading, samples } from "../../state/pulse";
import { eventletLink, link } from "../../state/route";
import { Sparkline } from "../../ui/Chart";
import { Status } from "../../ui/feedback";
import { Card, Table } from "../../ui/layout";

const MAX_ROWS = 50;
const COLUMNS = [
  "Name",
  "Status",
  "Instances#",
  "Paused#",
  "Received#",
  "Published#",
  "p99 latency#",
  "Kept events#",
  "Errors#",
];

function Row({
  eventlet: { name, status, instances, paused, kept },
  errors,
}: {
  eventlet: Eventlet;
  errors: number;
}): VNode {
  const load = latest.value?.eventlets.get(name);
  return (
    <tr>
      <th scope="row">
        <a href={eventletLink(name)}>
          <bdi title={name}>{clip(name, 32)}</bdi>
        </a>
      </th>
      <td>
        <Status status={status} />
      </td>
      <td class="number">{count(instances)}</td>
      <td class="number">
        {paused > 0 ? <a href={eventletLink(name, { status: "paused" })}>{count(paused)}</a> : 0}
      </td>
      <td class="number">
        <Sparkline values={samples.value.map(({ eventlets }) => eventlets.get(name)?.events ?? null)} />
        <span class="steady">{rate(load?.events)}</span>
      </td>
      <td class="number">
        <span class="steady">{rate(load?.published)}</span>
      </td>
      <td class="number">{duration(load?.p99)}</td>
      <td class="number">{count(kept)}</td>
      <td class="number" title="Since the server started">
        {errors > 0 ? (
          <a class="bad-text" href={link(["dead-letters"], { eventlet: name })}>
            {count(errors)}
          </a>
        ) : (
          0
        )}
      </td>
    </tr>
  );
}

export function EventletTable({ eventlets }: { eventlets: Eventlet[] }): VNode {
  const [sought, setSought] = useState("");
  const found = eventlets.filter(({ name }) => name.toLowerCase().includes(sought.toLowerCase()));
  const errors = new Map(reading.value?.stats.eventlets.map(({ name, deadLetters }) => [name, deadLetters]));
  const search = (eventlets.length > 10 || sought !== "") && (
    <input
      type="search"
      aria-label="Find an eventlet"
      placeholder="Find by name"
      onInput={(event) => setSought(event.currentTarget.value)}
      {...VERBATIM}
    />
  );
  return (
    <Card title="Eventlets" actions={search}>
      <Table label="Each eventlet" columns={COLUMNS}>
        {found.slice(0, MAX_ROWS).map((eventlet) => (
          <Row key={eventlet.name} eventlet={eventlet} errors={errors.get(eventlet.name) ?? 0} />
        ))}
      </Table>
      {(found.length > MAX_ROWS || found.length === 0) && (
        <div class="card-foot">
          {found.length ? `The first ${MAX_ROWS} of ${count(found.length)}` : "No name has that in it."}
        </div>
      )}
    </Card>
  );
}
