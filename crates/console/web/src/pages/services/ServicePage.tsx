import { GitBranchPlus, Tag, Trash2, X } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call, get } from "../../api/http";
import { type Revision, type Service, sendJson } from "../../api/registry";
import { VERBATIM } from "../../lib/forms";
import { useAction } from "../../lib/useAction";
import { useLoad } from "../../lib/useLoad";
import { eventletLink, go, link, route, setQuery } from "../../state/route";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { Await, Failure, Status } from "../../ui/feedback";
import { Card, Facts, Field, Page } from "../../ui/layout";
import { Attributes, Time } from "../../ui/values";
import { QualityPlots, qualityText, revisionName, statusOf } from "./quality";
import { RevisionFields, revisionIn } from "./RevisionFields";
import { RevisionGraph } from "./RevisionGraph";

const GRAPH_TAGS = ["initial", "head", "latest"];

interface Props {
  service: Service;
  reload: () => void;
}

const metadataOf = ({ metadata }: Service | Revision): VNode | false =>
  Object.keys(metadata).length > 0 && <Attributes fields={metadata} />;

/** An eventlet changes by deployment. */
const mayChange = ({ kind }: Service): boolean => may.value.publish && kind === "service";

function RevisionCard({ service, revision, reload }: Props & { revision: Revision }): VNode {
  const [action, [isTagging, setTagging]] = [useAction(), useState(false)];
  const path = `registry/revisions/${revision.id}`;
  const tag = (method: string, name: string): Promise<void> =>
    call(method, `${path}/tags/${encodeURIComponent(name)}`).then(reload);
  const actions = (
    <>
      {may.value.publish && (
        <button onClick={() => setTagging(true)}>
          <Tag />
          Add a tag
        </button>
      )}
      {mayChange(service) && (
        <button
          onClick={() => action.run(() => sendJson("PATCH", path, { active: !revision.active }).then(reload))}
        >
          {revision.active ? "Deactivate" : "Activate"}
        </button>
      )}
    </>
  );
  const tags = revision.tags.map((name) => (
    <span key={name} class="badge plain">
      <bdi>{name}</bdi>
      {may.value.publish && !GRAPH_TAGS.includes(name) && (
        <button
          class="link"
          aria-label={`Remove the tag ${name}`}
          onClick={() => action.run(() => tag("DELETE", name))}
        >
          <X />
        </button>
      )}
    </span>
  ));
  return (
    <Card title="Revision" actions={actions}>
      <Failure error={action.error} />
      <div class="padded">
        <Facts
          facts={[
            ["Name", <bdi key="name">{revisionName(revision)}</bdi>],
            ["Id", revision.id],
            ["Status", <Status key="status" status={statusOf(revision)} />],
            ["Quality", qualityText(revision)],
            ["Branch", revision.branch],
            ["Tags", tags.length > 0 && <span class="row wrap">{tags}</span>],
            ["Published", <Time key="time" time={revision.published} />],
            ["Endpoint", revision.endpoint],
            ["Protocol", revision.protocol],
            ["Operations", revision.operations.join(", ")],
            ["Probed", revision.probe && `every ${revision.probe.every}`],
            ["Metadata", metadataOf(revision)],
          ]}
        />
      </div>
      {isTagging && (
        <Dialog
          title={`Tag ${revisionName(revision)}`}
          verb="Add"
          act={(field) => tag("PUT", field("tag").trim())}
          close={() => setTagging(false)}
        >
          <Field label="Tag">
            <input name="tag" placeholder="stable" required {...VERBATIM} />
          </Field>
        </Dialog>
      )}
    </Card>
  );
}

function Details({ service, reload }: Props): VNode {
  const { id, name, owner, revisions } = service;
  const chosen = revisions.find((it) => String(it.id) === route.value.query.revision) ?? revisions.at(-1);
  const [action, [dialog, open]] = [useAction(), useState<"revision" | "delete" | null>(null)];
  const path = `registry/services/${id}`;
  const addRevision = async (field: (name: string) => string): Promise<void> => {
    const given = { ...revisionIn(field), branch: field("branch").trim(), parents: chosen && [chosen.id] };
    setQuery({ revision: String((await sendJson<Revision>("POST", `${path}/revisions`, given)).id) });
    reload();
  };
  const actions = (
    <>
      {service.kind === "eventlet" && (
        <a class="button" href={eventletLink(name)}>
          Instances
        </a>
      )}
      <a class="button" href={link(["events", "history"], { correlation: "service", id })}>
        History
      </a>
      {mayChange(service) && (
        <>
          <button
            onClick={() =>
              action.run(() => sendJson("PATCH", path, { active: !service.active }).then(reload))
            }
          >
            {service.active ? "Deactivate the service" : "Activate the service"}
          </button>
          <button onClick={() => open("delete")}>
            <Trash2 />
            Delete
          </button>
          <button class="primary" onClick={() => open("revision")}>
            <GitBranchPlus />
            New revision
          </button>
        </>
      )}
    </>
  );
  return (
    <Page
      title={name}
      trail={[["Services", link(["services"])]]}
      badge={<Status status={service.active ? "active" : "inactive"} />}
      actions={actions}
    >
      <Failure error={action.error} />
      <Card title="Revisions">
        <div class="padded">
          <Facts
            inline
            facts={[
              ["Kind", service.kind],
              ["Description", service.description],
              ["Category", service.category?.name],
              ["Owner", owner && [owner.name, owner.company].filter(Boolean).join(", ")],
              ["Metadata", metadataOf(service)],
            ]}
          />
        </div>
        {chosen ? (
          <RevisionGraph service={service} chosen={chosen} />
        ) : (
          <p class="padded muted">It has none yet.</p>
        )}
      </Card>
      {chosen && (
        <div class="columns" key={chosen.id}>
          <RevisionCard service={service} revision={chosen} reload={reload} />
          {service.kind === "service" && <QualityPlots revision={chosen} />}
        </div>
      )}
      {dialog === "revision" && (
        <Dialog
          title={chosen ? `New revision after ${revisionName(chosen)}` : "New revision"}
          verb="Publish"
          act={addRevision}
          close={() => open(null)}
        >
          <RevisionFields />
          <Field label="Branch">
            <input name="branch" placeholder={chosen?.branch ?? "main"} {...VERBATIM} />
          </Field>
        </Dialog>
      )}
      {dialog === "delete" && (
        <Dialog
          title={`Delete ${name}?`}
          verb="Delete"
          isDangerous
          act={() => call("DELETE", path).then(() => go(link(["services"])))}
          close={() => open(null)}
        >
          <p>All its revisions go with it, and calls to it fail. Its events stay in the history.</p>
        </Dialog>
      )}
    </Page>
  );
}

export function ServicePage({ id }: { id: string }): VNode {
  const loaded = useLoad(
    [id],
    (signal) => get<Service>(`registry/services/${encodeURIComponent(id)}`, signal),
    { everyMs: 2000 },
  );
  const content = (
    <Await loaded={loaded}>{(service) => <Details service={service} reload={loaded.reload} />}</Await>
  );
  return loaded.data ? (
    content
  ) : (
    <Page title="Service" trail={[["Services", link(["services"])]]}>
      {content}
    </Page>
  );
}
