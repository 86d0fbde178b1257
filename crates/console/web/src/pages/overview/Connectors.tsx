import { Unplug } from "lucide-preact";
import type { VNode } from "preact";

import { bytes, rate } from "../../lib/format";
import { latest, reading } from "../../state/pulse";
import { Badge, Empty } from "../../ui/feedback";
import { Card, Table } from "../../ui/layout";

function Name({
  name,
  kind,
  node,
  error,
}: {
  name: string;
  kind: string;
  node?: string;
  error: string | null;
}): VNode {
  return (
    <th scope="row">
      <bdi>{name}</bdi>{" "}
      <small>
        {kind}
        {node && (
          <>
            {" "}
            on <bdi>{node}</bdi>
          </>
        )}
      </small>
      {error && <small class="bad-text line">{error}</small>}
    </th>
  );
}

export function Connectors(): VNode {
  const { sources = [], sinks = [] } = reading.value ?? {};
  if (sources.length + sinks.length === 0) {
    return (
      <Card title="Sources and sinks">
        <Empty Icon={Unplug} title="Events come over HTTP only">
          Add brokers and webhooks in the app's <code>eventlets.toml</code>.
        </Empty>
      </Card>
    );
  }
  return (
    <Card title="Sources and sinks">
      <Table label="Each source and sink" columns={["Name", "Health", "Rate#", "Lag#"]}>
        {sources.map((source) => (
          <tr key={`source ${source.name}`}>
            <Name kind="source" {...source} />
            <td>
              <Badge tone={source.connected ? "good" : "bad"}>
                {source.connected ? "connected" : "disconnected"}
              </Badge>
            </td>
            <td class="number">{rate(latest.value?.sources.get(source.name))}</td>
            <td class="number">–</td>
          </tr>
        ))}
        {sinks.map((sink) => (
          <tr key={`sink ${sink.name}`}>
            <Name kind="sink" {...sink} />
            <td>
              <Badge tone={sink.error ? "bad" : "good"}>{sink.error ? "failing" : "healthy"}</Badge>
            </td>
            <td class="number">{rate(latest.value?.sinks.get(sink.name))}</td>
            <td class="number">{bytes(sink.lagBytes)}</td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
