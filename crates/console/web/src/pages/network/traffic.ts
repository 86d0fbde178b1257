import type { Part } from "../../api/types";
import { bytes, plural, rate } from "../../lib/format";
import { latest, reading } from "../../state/pulse";
import type { Figure } from "../../state/rates";
import { eventletLink, link } from "../../state/route";

/** How a part of the network is doing now. */
export interface Traffic {
  title: string;
  href: string;
  about: string;
  figures: string;
  taken?: Figure;
  given?: Figure;
  trouble?: string | null;
}

export function trafficOf({ kind, name }: Part): Traffic {
  const [sample, { stats, sources = [], sinks = [] } = {}] = [latest.value, reading.value];
  const named = <T extends { name: string }>(all: T[] = []): T | undefined =>
    all.find((each) => each.name === name);
  switch (kind) {
    case "http": {
      // A source's message may hold several events, so beside sources this is the rate of all.
      const figures = `${rate(sample?.events)} ${sources.length ? "with all sources" : "received"}`;
      return {
        title: "HTTP",
        href: link(["events"], { kind: "received" }),
        about: "POST /v1/events",
        figures,
        given: sample?.events,
      };
    }
    case "source": {
      const [source, given] = [named(sources), sample?.sources.get(name)];
      const about = source?.connected ? "source" : "source, disconnected";
      return {
        title: name,
        href: link([]),
        about,
        figures: `${rate(given)} messages`,
        given,
        trouble: source?.error,
      };
    }
    case "eventlet": {
      const { events: taken, published: given } = sample?.eventlets.get(name) ?? {};
      const { instances = 0, deadLetters = 0 } = named(stats?.eventlets) ?? {};
      const about = plural(instances, "instance") + (deadLetters ? `, ${plural(deadLetters, "error")}` : "");
      const figures = `${rate(taken)} in · ${rate(given)} out`;
      return {
        title: name,
        href: eventletLink(name),
        about,
        figures,
        taken,
        given,
        trouble: deadLetters ? "Hooks have failed since the server started" : null,
      };
    }
    case "sink": {
      const [sink, taken] = [named(sinks), sample?.sinks.get(name)];
      const about = sink?.error ? "sink, failing" : "sink";
      return {
        title: name,
        href: link([]),
        about,
        figures: `${rate(taken)} · ${bytes(sink?.lagBytes ?? 0)} behind`,
        taken,
        trouble: sink?.error,
      };
    }
    case "output":
      return {
        title: "Output",
        href: link(["events"], { kind: "published" }),
        about: "No sink takes these",
        figures: "History and streams",
      };
  }
}
