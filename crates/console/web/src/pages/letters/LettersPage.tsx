import { MailCheck, Pencil, RotateCw, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../../api/http";
import { getPage, listEventlets } from "../../api/routes";
import type { DeadLetter } from "../../api/types";
import { clip, count, plural } from "../../lib/format";
import { useAction } from "../../lib/useAction";
import { useLoad } from "../../lib/useLoad";
import { usePages } from "../../lib/usePages";
import { link, route, setQuery } from "../../state/route";
import { may } from "../../state/session";
import { Dialog } from "../../ui/Dialog";
import { EventLine } from "../../ui/events";
import { Await, Empty, MoreRows } from "../../ui/feedback";
import { ACTIONS_HEADING, Options, Page, Table } from "../../ui/layout";
import { actOnEach, useSelection } from "../../ui/selection";
import { InstanceLink, Time } from "../../ui/values";
import { PublishDialog } from "../events/PublishDialog";

const letterPath = (id: string): string => `dead-letters/${encodeURIComponent(id)}`;

/** The instance of a failed expiry or removal is gone, and a row is not an event. */
const canRetry = ({ hook }: DeadLetter): boolean =>
  hook !== undefined && !/^on(Expiration|Remove|Row)/.test(hook);

const isUnreadable = ({ raw, rawBase64 }: DeadLetter): boolean => (raw ?? rawBase64) !== undefined;

function Place({ at }: { at: string }): VNode {
  const [, file, line] = /^(.*):(\d+):\d+$/.exec(at) ?? [];
  return <small>{may.value.admin && file ? <a href={link(["editor"], { file, line })}>{at}</a> : at}</small>;
}

function Cause({ letter: { error, at, event, raw, rawBase64 } }: { letter: DeadLetter }): VNode {
  return (
    <td class="fills">
      <p>
        <bdi class="bad-text">{clip(error, 600)}</bdi> {at && <Place at={at} />}
      </p>
      {event && (
        <p>
          <EventLine event={event} />
        </p>
      )}
      {raw !== undefined && (
        <p>
          <bdi class="value">{clip(raw, 300)}</bdi>
        </p>
      )}
      {rawBase64 !== undefined && (
        <p>
          <small>Not text; in Base64:</small> <span class="value">{clip(rawBase64, 120)}</span>
        </p>
      )}
    </td>
  );
}

export function LettersPage(): VNode {
  const { eventlet } = route.value.query;
  const pages = usePages<DeadLetter>(
    [eventlet],
    (signal, at) => getPage("dead-letters", "deadLetters", signal, { eventlet, ...at }),
    { everyMs: 3000, isCostly: true },
  );
  const names =
    useLoad([], listEventlets)
      .data?.slice(0, 500)
      .map(({ name }) => name) ?? [];
  const selection = useSelection(pages.data?.items.map(({ id }) => id) ?? []);
  const [[toDiscard, setToDiscard], [toCorrect, setToCorrect]] = [
    useState<string[]>([]),
    useState<DeadLetter | undefined>(undefined),
  ];
  const action = useAction();
  const retry = (ids: string[]): void =>
    action.run(() =>
      actOnEach(ids, "Retried", "dead letter", (id) => call("POST", `${letterPath(id)}/retry`)).then(
        pages.reload,
      ),
    );
  const discard = (ids: string[]): Promise<void> =>
    actOnEach(ids, "Discarded", "dead letter", (id) => call("DELETE", letterPath(id))).then(pages.reload);

  const row = (letter: DeadLetter): VNode => (
    <tr key={letter.id}>
      {may.value.admin && <td>{selection.box(letter.id, `dead letter ${letter.id}`)}</td>}
      <td>
        <Time time={letter.time} precise />
      </td>
      <th scope="row">
        {letter.eventlet === undefined ? (
          isUnreadable(letter) ? (
            "Input"
          ) : (
            "Engine"
          )
        ) : (
          <InstanceLink eventlet={letter.eventlet} instanceKey={letter.key ?? null} />
        )}
        <small class="line">{isUnreadable(letter) ? "unreadable" : letter.hook}</small>
      </th>
      <Cause letter={letter} />
      {may.value.admin && (
        <td>
          <div class="row end">
            {canRetry(letter) && (
              <button aria-busy={action.isBusy} onClick={() => retry([letter.id])}>
                <RotateCw />
                Retry
              </button>
            )}
            {letter.raw !== undefined && (
              <button onClick={() => setToCorrect(letter)}>
                <Pencil />
                Correct
              </button>
            )}
            <button
              class="icon"
              aria-label="Discard"
              title="Discard"
              onClick={() => setToDiscard([letter.id])}
            >
              <Trash2 />
            </button>
          </div>
        </td>
      )}
    </tr>
  );
  const columns = may.value.admin
    ? [selection.allBox, "Time", "Where", "What failed", ACTIONS_HEADING]
    : ["Time", "Where", "What failed"];
  const choices = [...new Set([...names, ...(eventlet ? [eventlet] : [])])].map(
    (name) => [name, name] as const,
  );
  const choice = choices.length > 0 && (
    <select aria-label="Eventlet" onChange={(event) => setQuery({ eventlet: event.currentTarget.value })}>
      <Options choices={[["", "All eventlets and input"], ...choices]} chosen={eventlet ?? ""} />
    </select>
  );
  return (
    <Page title="Dead letters" actions={choice}>
      <div class="card letters">
        <Await loaded={pages}>
          {({ items }) =>
            items.length > 0 ? (
              <Table label="Dead letters, oldest first" columns={columns}>
                {items.map(row)}
              </Table>
            ) : (
              <Empty Icon={MailCheck} title="No dead letters">
                A hook that fails, or a record that cannot be read, waits here until you retry or discard it.
              </Empty>
            )
          }
        </Await>
        <MoreRows pages={pages} />
        {selection.chosen.length > 0 && (
          <div class="selection-bar" role="group" aria-label="Selection">
            <strong>{count(selection.chosen.length)} selected</strong>
            <button aria-busy={action.isBusy} onClick={() => retry(selection.chosen)}>
              <RotateCw />
              Retry
            </button>
            <button onClick={() => setToDiscard(selection.chosen)}>
              <Trash2 />
              Discard
            </button>
            <button class="quiet" onClick={selection.clear}>
              Clear
            </button>
          </div>
        )}
      </div>
      {toDiscard.length > 0 && (
        <Dialog
          title={`Discard ${plural(toDiscard.length, "dead letter")}?`}
          verb="Discard"
          isDangerous
          act={() => discard(toDiscard)}
          close={() => setToDiscard([])}
        >
          <p>What is discarded cannot be retried.</p>
        </Dialog>
      )}
      {toCorrect && (
        <PublishDialog
          title="Correct and publish"
          text={toCorrect.raw}
          afterwards={() => discard([toCorrect.id])}
          close={() => setToCorrect(undefined)}
        />
      )}
    </Page>
  );
}
