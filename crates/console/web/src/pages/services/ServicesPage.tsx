import { Plus, Server } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { type Service, sendJson } from "../../api/registry";
import { getPage } from "../../api/routes";
import { clip, count } from "../../lib/format";
import { VERBATIM } from "../../lib/forms";
import { usePages } from "../../lib/usePages";
import { go, link } from "../../state/route";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { Await, Empty, MoreRows, Status } from "../../ui/feedback";
import { Field, Page, Table } from "../../ui/layout";
import { qualityText, statusOf } from "./quality";
import { RevisionFields, revisionIn } from "./RevisionFields";

function Row({
  service: { id, name, kind, category, owner, active, revisions },
}: {
  service: Service;
}): VNode {
  const newest = revisions.findLast((revision) => revision.active);
  return (
    <tr>
      <th scope="row">
        <a href={link(["services", String(id)])}>
          <bdi>{clip(name, 60)}</bdi>
        </a>
      </th>
      <td>{kind}</td>
      <td>
        <bdi>{category?.name}</bdi>
      </td>
      <td>
        <bdi>{owner?.name}</bdi>
      </td>
      <td class="number">{count(revisions.length)}</td>
      <td>
        {active && revisions.length === 0 ? (
          <span class="muted">no revision</span>
        ) : (
          <Status status={active && newest ? statusOf(newest) : "inactive"} />
        )}
      </td>
      <td>{newest && qualityText(newest)}</td>
    </tr>
  );
}

async function register(field: (name: string) => string): Promise<void> {
  const { id } = await sendJson<Service>("POST", "registry/services", {
    name: field("name").trim(),
    category: field("category").trim(),
    revision: revisionIn(field),
  });
  go(link(["services", String(id)]));
}

export function ServicesPage(): VNode {
  const pages = usePages([], (signal, at) => getPage<Service>("registry/services", "services", signal, at), {
    everyMs: 3000,
  });
  const [isAdding, setAdding] = useState(false);
  const actions = may.value.publish && (
    <button class="primary" onClick={() => setAdding(true)}>
      <Plus />
      Register a service
    </button>
  );
  return (
    <Page title="Services" actions={actions}>
      <div class="card">
        <Await loaded={pages}>
          {({ items }) =>
            items.length > 0 ? (
              <Table
                label="Services"
                columns={["Name", "Kind", "Category", "Owner", "Revisions#", "Status", "Quality"]}
              >
                {items.map((service) => (
                  <Row key={service.id} service={service} />
                ))}
              </Table>
            ) : (
              <Empty Icon={Server} title="The registry is empty">
                It lists deployed eventlets, and the services that you register.
              </Empty>
            )
          }
        </Await>
        <MoreRows pages={pages} />
      </div>
      {isAdding && (
        <Dialog title="Register a service" verb="Register" act={register} close={() => setAdding(false)}>
          <Field label="Name" hint="A document's title will do.">
            <input name="name" {...VERBATIM} />
          </Field>
          <Field label="Category">
            <input name="category" {...VERBATIM} />
          </Field>
          <RevisionFields />
        </Dialog>
      )}
    </Page>
  );
}
