import { Pencil, Scale } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { get } from "../../api/http";
import type { Firing, Policy } from "../../api/policies";
import { count } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { appVersion } from "../../state/pulse";
import { link } from "../../state/route";
import { may } from "../../state/session";
import { Await, Callout, Empty, Message, Status } from "../../ui/feedback";
import { Card, Facts, Page, Table } from "../../ui/layout";
import { Attributes, Time } from "../../ui/values";
import { NewFile } from "../editor/NewFile";
import { LiveMap } from "./LiveMap";

const FIRST_FIRINGS = 5;

function Firings({ name, recent }: { name: string; recent: Firing[] }): VNode {
  const [showsAll, setShowsAll] = useState(false);
  return (
    <>
      <Table label={`Firings of ${name}`} columns={["Fired", "For", "Because"]}>
        {recent.slice(0, showsAll ? undefined : FIRST_FIRINGS).map(({ time, binding, facts }, index) => (
          <tr key={index}>
            <td>
              <Time time={time} />
            </td>
            <td>
              <Attributes fields={binding} />
            </td>
            <td class="because">{facts.join("\n")}</td>
          </tr>
        ))}
      </Table>
      {!showsAll && recent.length > FIRST_FIRINGS && (
        <div class="card-foot">
          <button onClick={() => setShowsAll(true)}>Show the latest {recent.length}</button>
        </div>
      )}
    </>
  );
}

function PolicyCard({ policy }: { policy: Policy }): VNode {
  const { name, file, line, text, status, explanation, conflicts, statistics } = policy;
  const { fired = 0, holding = 0, known = 0, updates = 0, recent = [] } = statistics ?? {};
  const actions = (
    <>
      <Status status={status} />
      {may.value.admin && (
        <a class="button" href={link(["editor"], { file, line })}>
          <Pencil />
          Edit
        </a>
      )}
    </>
  );
  return (
    <Card title={name} actions={actions}>
      <div class="policy">
        {conflicts.map((conflict) => (
          <Callout key={conflict} tone="warn">
            <Message text={conflict} />
          </Callout>
        ))}
        <pre>{text}</pre>
        <Facts
          inline
          facts={[
            ["Fired", count(fired)],
            ["Holds now for", count(holding)],
            ["Values known", count(known)],
            ["Updates", count(updates)],
          ]}
        />
        <details>
          <summary>How it is evaluated</summary>
          <pre>{explanation}</pre>
        </details>
      </div>
      {recent.length > 0 && <Firings name={name} recent={recent} />}
    </Card>
  );
}

export function PoliciesPage(): VNode {
  const policies = useLoad(
    [],
    async (signal) => (await get<{ policies: Policy[] }>("policies", signal)).policies,
    { everyMs: 1000 },
  );
  const actions = may.value.admin && <NewFile noun="policy" extension=".dpl" placeholder="escort" />;
  return (
    <Page title="Policies" actions={actions}>
      <Await loaded={policies}>
        {(all) =>
          all.length === 0 ? (
            <div class="card">
              <Empty Icon={Scale} title="The app has no policies">
                A policy says IF a situation THEN an action, about the concepts that eventlets.toml declares.
              </Empty>
            </div>
          ) : (
            <>
              <LiveMap version={appVersion.value} />
              {all.map((policy) => (
                <PolicyCard key={policy.name} policy={policy} />
              ))}
            </>
          )
        }
      </Await>
    </Page>
  );
}
