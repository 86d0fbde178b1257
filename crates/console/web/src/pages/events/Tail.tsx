import { Pause, Play, Radio } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import type { Query } from "../../api/http";
import { parse } from "../../api/json";
import { newestEvents } from "../../api/routes";
import type { BusEvent, EventDetails } from "../../api/types";
import { useHeld } from "../../lib/useHeld";
import { Badge, Empty, Failure } from "../../ui/feedback";
import { EventTable } from "./EventTable";
import { follow } from "./follow";

const MAX_ROWS = 100;
const SHOW_EVERY_MS = 250;

function detailsOf(json: string): EventDetails {
  const event = parse<BusEvent>(json);
  const time =
    typeof event.time === "string" && /^\d{4}-.*(Z|[+-]\d\d:\d\d)$/.test(event.time)
      ? event.time
      : new Date().toISOString();
  return { event, time, kind: event.$cause === undefined ? "received" : "published" };
}

function newestFirst(a: EventDetails, b: EventDetails): number {
  const [[aPosition = 0, aIndex = 0] = [], [bPosition = 0, bIndex = 0] = []] = [a, b].map(({ event }) =>
    event.$id.split("-").map(Number),
  );
  return bPosition - aPosition || bIndex - aIndex;
}

function merged(known: EventDetails[], more: EventDetails[]): EventDetails[] {
  return [...new Map([...more, ...known].map((each) => [each.event.$id, each])).values()]
    .sort(newestFirst)
    .slice(0, MAX_ROWS);
}

type Link = "connecting" | "live" | "skipping" | "reconnecting";

function useTail(query: Query, isPaused: boolean): { events: EventDetails[]; link: Link; error: unknown } {
  const [events, setEvents] = useState<EventDetails[]>([]);
  const [link, setLink] = useState<Link>("connecting");
  const [error, setError] = useState<unknown>(undefined);
  const [fixedQuery] = useState(query);
  useEffect(() => {
    if (isPaused) return;
    const controller = new AbortController();
    const add = (more: EventDetails[]): void => setEvents((known) => merged(known, more));
    let [arrived, skipped] = [[] as string[], -Infinity];
    const timer = setInterval(() => {
      if (arrived.length > 0) add(arrived.slice(-MAX_ROWS).map(detailsOf));
      arrived = [];
      setLink((last) => (last === "skipping" && performance.now() - skipped > 5000 ? "live" : last));
    }, SHOW_EVERY_MS);
    const follower = {
      onEvent: (json: string) => void arrived.push(json),
      onOpen() {
        if (performance.now() - skipped < 5000) return;
        setLink("live");
        // Only now, so that nothing falls between the history and the stream.
        newestEvents(controller.signal, { ...fixedQuery, limit: MAX_ROWS }).then(
          ({ items }) => add(items),
          () => undefined,
        );
      },
      onLoss: () => setLink("reconnecting"),
      onSkip() {
        skipped = performance.now();
        setLink("skipping");
      },
    };
    follow(fixedQuery, follower, controller.signal).catch(setError);
    return () => {
      clearInterval(timer);
      controller.abort();
    };
  }, [fixedQuery, isPaused]);
  return { events, link, error };
}

export function Tail({ query }: { query: Query }): VNode {
  const [isPaused, setPaused] = useState(false);
  const { events, link, error } = useTail(query, isPaused);
  const [shown, holding, isHeld] = useHeld(events);
  if (error) return <Failure error={error} />;
  const remark = isPaused
    ? ""
    : isHeld
      ? "The list holds still while you point at it."
      : link === "skipping"
        ? "Too many to follow, so this is a sample. Narrow the filter."
        : `The latest ${MAX_ROWS}, newest first.`;
  return (
    <>
      <div class="card-band">
        <span class="row">
          <Badge tone={isPaused ? "plain" : link === "live" ? "good" : "warn"}>
            {isPaused ? "paused" : link}
          </Badge>
          {remark}
        </span>
        <button class="quiet" onClick={() => setPaused(!isPaused)}>
          {isPaused ? (
            <>
              <Play />
              Follow
            </>
          ) : (
            <>
              <Pause />
              Pause
            </>
          )}
        </button>
      </div>
      {shown.length > 0 ? (
        <div {...holding}>
          <EventTable events={shown} namesPublishers={false} />
        </div>
      ) : (
        <Empty Icon={Radio} title="Waiting for events">
          They show here as they arrive.
        </Empty>
      )}
    </>
  );
}
