import { Radar } from "lucide-preact";
import type { VNode } from "preact";

import type { Sensor } from "../../api/sensors";
import { count, plural } from "../../lib/format";
import { may } from "../../state/session";
import { Await, Badge, Empty } from "../../ui/feedback";
import { Page, Table } from "../../ui/layout";
import { NewFile } from "../editor/NewFile";
import { pattern } from "../editor/templates";
import { useSensorSearch } from "./search";

function Row({ sensor, label, observes, at, distance, readBy, subscription }: Sensor): VNode {
  const places = [...at, ...(distance === undefined ? [] : [`${count(distance)} m away`])];
  return (
    <tr>
      <th scope="row" title={sensor}>
        <bdi>{label}</bdi>
      </th>
      {[observes, places, readBy].map((names, index) => (
        <td key={index}>
          <bdi>{names.join(", ")}</bdi>
        </td>
      ))}
      <td>
        {subscription && (
          <Badge tone={subscription.error ? "bad" : "good"}>
            {subscription.error ?? (subscription.subscribed ? "subscribed" : "subscribing")}
          </Badge>
        )}
      </td>
    </tr>
  );
}

export function SensorsPage(): VNode {
  const [fields, loaded] = useSensorSearch(["observes", "at", "near"], { everyMs: 5000 });
  const actions = may.value.admin && (
    <NewFile
      noun="pattern"
      extension=".bpmn"
      placeholder="TooWarm"
      hint="It is also the type of the event that the pattern publishes."
      content={pattern}
    />
  );
  return (
    <Page title="Sensors" actions={actions}>
      <div class="card">
        <div class="card-band">{fields}</div>
        <Await loaded={loaded}>
          {({ sensors, found, described }) =>
            found > 0 ? (
              <>
                <Table label="Sensors" columns={["Sensor", "Observes", "At", "Read by", "Subscription"]}>
                  {sensors.map((sensor) => (
                    <Row key={sensor.sensor} {...sensor} />
                  ))}
                </Table>
                <div class="card-foot">
                  {count(sensors.length)} of {plural(found, "sensor")} found
                </div>
              </>
            ) : (
              <Empty Icon={Radar} title={described > 0 ? "No sensor fits" : "The app describes no sensors"}>
                They are described in the files of its folder knowledge/. A pattern can also take events by
                type.
              </Empty>
            )
          }
        </Await>
      </div>
    </Page>
  );
}
