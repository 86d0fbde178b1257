import { CornerLeftUp } from "lucide-preact";
import type { VNode } from "preact";

import { type Fields, plain } from "../api/json";
import { causeId } from "../api/routes";
import type { BusEvent } from "../api/types";
import { clip } from "../lib/format";
import { link } from "../state/route";
import { may } from "../state/session";
import { Attributes } from "./values";

export const typeOf = (event: Fields): string =>
  event.type == null || event.type === "" ? "(no type)" : clip(plain(event.type), 60);

export function EventType({ event }: { event: Fields }): VNode {
  const name = <bdi>{typeOf(event)}</bdi>;
  return typeof event.$id === "string" ? (
    <a class="event-type" href={link(["events", event.$id])}>
      {name}
    </a>
  ) : (
    <span class="event-type">{name}</span>
  );
}

export const EventAttributes = ({ event }: { event: Fields }): VNode => (
  <Attributes fields={event} omit={["type", "time", "$id", "$cause"]} />
);

export const EventLine = ({ event }: { event: Fields }): VNode => (
  <span>
    <EventType event={event} /> <EventAttributes event={event} />
  </span>
);

export function CauseLink({ event }: { event: BusEvent }): VNode | null {
  if (event.$cause === undefined) return null;
  const cause = may.value.read ? causeId(event) : undefined;
  return (
    <a class="with-icon" href={link(cause ? ["events", cause] : ["events", event.$id, "cause"])}>
      <CornerLeftUp />
      Cause
    </a>
  );
}
