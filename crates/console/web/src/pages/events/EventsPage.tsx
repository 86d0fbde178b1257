import { Lock, Search, Send } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { submitting } from "../../lib/forms";
import { link, route, setQuery } from "../../state/route";
import { may } from "../../state/session";
import { Empty } from "../../ui/feedback";
import { Field, Options, Page } from "../../ui/layout";
import { QueryInput } from "../../ui/QueryInput";
import { ExportButtons } from "./ExportButtons";
import { History } from "./History";
import { HistoryFields, historyQuery } from "./HistoryFields";
import { PublishDialog } from "./PublishDialog";
import { Tail } from "./Tail";

const KINDS = [
  ["", "All"],
  ["received", "Received"],
  ["published", "Published"],
] as const;

export function EventsPage({ isLive }: { isLive: boolean }): VNode {
  const { filter, kind, from, to, words, correlation, id, rank } = route.value.query;
  const [[isPublishing, setPublishing], [searches, setSearches]] = [useState(false), useState(0)];
  const search = submitting((field) => {
    setQuery({
      filter: field("filter").trim(),
      kind: field("kind"),
      ...historyQuery(field),
    });
    setSearches(searches + 1);
  });
  const query = isLive ? { filter, kind } : { filter, kind, from, to, words, correlation, id };
  const actions = (
    <>
      {may.value.readEvents && <ExportButtons query={query} />}
      {may.value.publish && (
        <button class="primary" onClick={() => setPublishing(true)}>
          <Send />
          Publish
        </button>
      )}
    </>
  );
  return (
    <Page title="Events" actions={actions}>
      {isPublishing && <PublishDialog close={() => setPublishing(false)} />}
      {!may.value.readEvents ? (
        <div class="card">
          <Empty Icon={Lock} title="Your token can only publish">
            Seeing events needs the role read.
          </Empty>
        </div>
      ) : (
        <>
          <nav class="tabs" aria-label="Views">
            <a href={link(["events"], { filter, kind })} aria-current={isLive ? "page" : undefined}>
              Live
            </a>
            <a
              href={link(["events", "history"], { filter, kind })}
              aria-current={isLive ? undefined : "page"}
            >
              History
            </a>
          </nav>
          <section class="card" aria-label={isLive ? "Live events" : "Stored events"}>
            <form class="toolbar" role="search" onSubmit={search}>
              <Field label="Filter" grows>
                <QueryInput
                  name="filter"
                  class="code"
                  placeholder="type = 'Reading' AND temp > 8"
                  value={filter ?? ""}
                />
              </Field>
              <Field label="Kind">
                <select name="kind" onChange={(event) => event.currentTarget.form?.requestSubmit()}>
                  <Options choices={KINDS} chosen={kind ?? ""} />
                </select>
              </Field>
              {!isLive && <HistoryFields />}
              <button>
                <Search />
                Search
              </button>
            </form>
            {isLive ? (
              <Tail key={JSON.stringify([query, searches])} query={query} />
            ) : (
              <History key={searches} query={{ ...query, rank }} />
            )}
          </section>
        </>
      )}
    </Page>
  );
}
