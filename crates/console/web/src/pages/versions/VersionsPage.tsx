import { Undo2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call, get, hasStatus } from "../../api/http";
import type { DeployedApp, Deployment, Files, Versions } from "../../api/types";
import { clip, plural } from "../../lib/format";
import { useLoad } from "../../lib/useLoad";
import { appVersion } from "../../state/pulse";
import { go, link, route } from "../../state/route";
import { may } from "../../state/session";
import { Await, Badge, Callout } from "../../ui/feedback";
import { Card, Page, Table } from "../../ui/layout";
import { NothingDeployed } from "../../ui/NothingDeployed";
import { Time } from "../../ui/values";
import { DeployDialog } from "../editor/DeployDialog";
import { Differences } from "../editor/Differences";

const filesOf = async (version: number, signal: AbortSignal): Promise<Files> =>
  (await get<DeployedApp>("app", signal, { version })).files;

function Version({ version, current }: { version: number; current: number }): VNode {
  const [isAsking, setAsking] = useState(false);
  const loaded = useLoad([], async (signal) => {
    const orNone = (error: unknown): Files => {
      if (hasStatus(error, 404)) return {};
      throw error;
    };
    const [own, before, deployed] = await Promise.all([
      filesOf(version, signal),
      version > 1 ? filesOf(version - 1, signal).catch(orNone) : {},
      filesOf(current, signal),
    ]);
    return { own, before, deployed };
  });
  const rollBack = (dryRun: boolean, signal?: AbortSignal): Promise<Deployment> =>
    call("POST", "app/rollback", {
      query: { version, dryRun },
      headers: { "if-match": `"${current}"` },
      signal,
    });
  const action = version !== current && (
    <button disabled={!loaded.data} onClick={() => setAsking(true)}>
      <Undo2 />
      Roll back to this
    </button>
  );
  return (
    <Card title={`What version ${version} changed`} actions={action}>
      <Await loaded={loaded}>
        {({ own, before, deployed }) => (
          <div class="padded">
            <Differences before={before} after={own} />
            {isAsking && (
              <DeployDialog
                title={`Roll back to version ${version}?`}
                verb="Roll back"
                before={deployed}
                after={own}
                request={rollBack}
                done={() => go(link(["versions"]))}
                close={() => setAsking(false)}
              >
                <p>Its files are deployed again, as a new version. State does not go back in time.</p>
              </DeployDialog>
            )}
          </div>
        )}
      </Await>
    </Card>
  );
}

function summary(eventlets: string[], before: string[] = []): string {
  const without = (names: string[], others: Set<string>): string =>
    clip(
      names
        .filter((name) => !others.has(name))
        .slice(0, 20)
        .join(", "),
      80,
    );
  const [added, removed] = [without(eventlets, new Set(before)), without(before, new Set(eventlets))];
  return [plural(eventlets.length, "eventlet"), added && `adds ${added}`, removed && `removes ${removed}`]
    .filter(Boolean)
    .join("; ");
}

function List({ current, versions }: Versions): VNode {
  const chosen =
    versions.find(({ version }) => String(version) === route.value.query.version)?.version ?? current;
  return (
    <div class={may.value.admin ? "with-aside" : undefined}>
      <div class="card">
        <Table label="Versions, newest first" columns={["Version", "Deployed"]}>
          {versions.toReversed().map(({ version, time, eventlets }) => (
            <tr key={version} class={may.value.admin && version === chosen ? "chosen" : undefined}>
              <th scope="row">
                {may.value.admin ? (
                  <a
                    href={link(["versions"], { version })}
                    aria-current={version === chosen ? "true" : undefined}
                  >
                    Version {version}
                  </a>
                ) : (
                  `Version ${version}`
                )}{" "}
                {version === current && <Badge tone="good">running</Badge>}
                <small class="line">
                  {summary(eventlets, versions.find((other) => other.version === version - 1)?.eventlets)}
                </small>
              </th>
              <td>
                <Time time={time} />
              </td>
            </tr>
          ))}
        </Table>
      </div>
      {may.value.admin && <Version key={chosen} version={chosen} current={current} />}
    </div>
  );
}

export function VersionsPage(): VNode {
  const asked = route.value.query.version;
  const versions = useLoad([appVersion.value], (signal) => get<Versions>("app/versions", signal));
  return (
    <Page title="Versions">
      {asked !== undefined && versions.data?.versions.every(({ version }) => String(version) !== asked) && (
        <Callout tone="info">Version {asked} is not among the last 50.</Callout>
      )}
      <Await loaded={versions}>
        {(data) => (data.versions.length > 0 ? <List {...data} /> : <NothingDeployed />)}
      </Await>
    </Page>
  );
}
