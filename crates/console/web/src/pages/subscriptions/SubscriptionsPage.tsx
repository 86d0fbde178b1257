import { Bell, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../../api/http";
import { type Subscription, sendJson } from "../../api/registry";
import { getPage } from "../../api/routes";
import { clip, count } from "../../lib/format";
import { usePages } from "../../lib/usePages";
import { notify } from "../../state/notices";
import { Dialog } from "../../ui/Dialog";
import { Await, Callout, Empty, MoreRows, Status } from "../../ui/feedback";
import { ACTIONS_HEADING, Page, Table } from "../../ui/layout";
import { Time } from "../../ui/values";
import { EXPIRY_FIELD, SubscribeDialog } from "./SubscribeDialog";

type Command = { verb: "Renew" | "Delete"; subscription: Subscription };

const nameOf = ({ name, id }: Subscription): string => (name ? clip(name, 40) : id.slice(0, 8));

function Row({
  subscription,
  choose,
}: {
  subscription: Subscription;
  choose: (command: Command) => void;
}): VNode {
  const { owner, filter, epl, delivery, expires, status, delivered, waiting, error, end } = subscription;
  const command = (verb: Command["verb"]): VNode => (
    <button aria-label={`${verb} ${nameOf(subscription)}`} onClick={() => choose({ verb, subscription })}>
      {verb}
    </button>
  );
  const [text, trouble] = [epl ?? filter, end?.detail ?? error];
  return (
    <tr>
      <th scope="row" class="wraps">
        <bdi title={subscription.id}>{nameOf(subscription)}</bdi>
        {owner && (
          <div class="muted">
            of <bdi>{owner}</bdi>
          </div>
        )}
      </th>
      <td class="wraps">
        {text ? <code title={text}>{clip(text, 200)}</code> : <span class="muted">All events</span>}
      </td>
      <td class="wraps">
        {delivery.mode === "atom" ? (
          <a href={delivery.url}>atom</a>
        ) : (
          <>
            {delivery.mode} <bdi class="muted">{clip(delivery.url ?? delivery.to ?? "", 80)}</bdi>
          </>
        )}
      </td>
      <td class="wraps">
        <Status status={status} />
        {trouble && <div class="muted">{clip(trouble, 200)}</div>}
      </td>
      <td class="number">{count(delivered)}</td>
      <td class="number">{count(waiting)}</td>
      <td>{expires ? <Time time={expires} /> : <span class="muted">never</span>}</td>
      <td>
        <div class="row end">
          {status !== "ended" && command("Renew")}
          {command("Delete")}
        </div>
      </td>
    </tr>
  );
}

function CommandDialog({
  verb,
  subscription,
  done,
  close,
}: Command & { done: () => void; close: () => void }): VNode {
  const [path, renews] = [`subscriptions/${subscription.id}`, verb === "Renew"];
  const act = async (field: (name: string) => string): Promise<void> => {
    await (renews
      ? sendJson("POST", `${path}/renew`, { expires: field("expires").trim() })
      : call("DELETE", path));
    done();
  };
  return (
    <Dialog
      title={`${verb} ${nameOf(subscription)}`}
      verb={verb}
      isDangerous={!renews}
      act={act}
      close={close}
    >
      {renews ? (
        EXPIRY_FIELD
      ) : (
        <p>It gets no more events. If it is somebody else's, they are told that it has ended.</p>
      )}
    </Dialog>
  );
}

export function SubscriptionsPage(): VNode {
  const pages = usePages(
    [],
    (signal, at) => getPage<Subscription>("subscriptions", "subscriptions", signal, at),
    { everyMs: 2000 },
  );
  const [[isAdding, setAdding], [command, choose]] = [useState(false), useState<Command | null>(null)];
  const [secret, setSecret] = useState<string | null | undefined>(null);
  const added = (made: Subscription): void => {
    notify(`Subscribed: ${nameOf(made)}.`);
    setSecret(made.delivery.secret);
    pages.reload();
  };
  const actions = (
    <button class="primary" onClick={() => setAdding(true)}>
      <Plus />
      New subscription
    </button>
  );
  return (
    <Page title="Subscriptions" actions={actions}>
      {secret && (
        <Callout tone="info" action={<button onClick={() => setSecret(null)}>Hide</button>}>
          Its webhooks are signed with <code>{secret}</code>, which is shown only now.
        </Callout>
      )}
      <div class="card">
        <Await loaded={pages}>
          {({ items }) =>
            items.length > 0 ? (
              <Table
                label="Subscriptions"
                columns={[
                  "Name",
                  "Selects",
                  "Delivery",
                  "Status",
                  "Delivered#",
                  "Waiting#",
                  "Expires",
                  ACTIONS_HEADING,
                ]}
              >
                {items.map((subscription) => (
                  <Row key={subscription.id} subscription={subscription} choose={choose} />
                ))}
              </Table>
            ) : (
              <Empty Icon={Bell} title="No subscriptions">
                A subscription sends the events that you select to a webhook, a mailbox or a feed.
              </Empty>
            )
          }
        </Await>
        <MoreRows pages={pages} />
      </div>
      {isAdding && <SubscribeDialog done={added} close={() => setAdding(false)} />}
      {command && <CommandDialog {...command} done={pages.reload} close={() => choose(null)} />}
    </Page>
  );
}
