import type { VNode } from "preact";

import { get } from "../../api/http";
import type { Clock, Cluster } from "../../api/types";
import { duration, plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { pulseError, reading } from "../../state/pulse";
import { Await, Status } from "../../ui/feedback";
import { Card, Table } from "../../ui/layout";
import { Time } from "../../ui/values";

const COLUMNS = ["Name", "Status", "Partitions#", "Lag#"];

function ClusterNodes(): VNode {
  const cluster = useLoad([], (signal) => get<Cluster>("cluster", signal), { everyMs: 2000 });
  return (
    <Await loaded={cluster}>
      {({ nodes, partitions }) => {
        const unsettled = partitions.filter(
          ({ node, movingTo }) => node === null || movingTo !== null,
        ).length;
        return (
          <>
            <Table label="Each node" columns={COLUMNS}>
              {nodes.map((node) => (
                <tr key={node.name + node.url}>
                  <th scope="row">
                    <bdi>{node.name}</bdi>{" "}
                    <small>
                      {node.url}
                      {node.answering && ", this one"}
                    </small>
                  </th>
                  <td>
                    <Status status={node.status} />
                  </td>
                  <td class="number" title={node.partitions.join(", ")}>
                    {node.partitions.length} of {partitions.length}
                  </td>
                  <td class="number">
                    {duration(Math.max(0, ...node.partitions.map((each) => partitions[each]?.lagMs ?? 0)))}
                  </td>
                </tr>
              ))}
            </Table>
            {unsettled > 0 && <div class="card-foot">{plural(unsettled, "partition")} on the move</div>}
          </>
        );
      }}
    </Await>
  );
}

export function Nodes({ isCluster }: { isCluster: boolean }): VNode {
  const { data: clock } = useLoad([], (signal) => get<Clock>("clock", signal), { everyMs: 1000 });
  return (
    <Card title="Nodes">
      {isCluster ? (
        <ClusterNodes />
      ) : (
        <Table label="Each node" columns={["Name", "Status", "Lag#"]}>
          <tr>
            <th scope="row">
              {location.host} <small>a single server</small>
            </th>
            <td>
              <Status status={pulseError.value ? "unreachable" : "up"} />
            </td>
            <td class="number">{duration(reading.value?.stats.lagMs)}</td>
          </tr>
        </Table>
      )}
      {clock && (
        <div class="card-foot">
          <span>
            The clock goes by {clock.clock} time, and{" "}
            {clock.time ? (
              <>
                reads <Time time={clock.time} />
              </>
            ) : (
              "has had none yet"
            )}
            .
          </span>
        </div>
      )}
    </Card>
  );
}
