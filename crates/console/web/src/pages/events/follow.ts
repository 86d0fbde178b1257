// Follows the stream of events. `EventSource` cannot send a token.
import { createParser } from "eventsource-parser";

import { type Query, hasStatus, send } from "../../api/http";
import { sleep } from "../../lib/polling";

export interface Follower {
  /** Each event's JSON. Most are never shown on a busy server, and so need not be parsed. */
  onEvent: (json: string) => void;
  onOpen: () => void;
  onLoss: (error: unknown) => void;
  onSkip: () => void;
}

/** A browser that is sent more than this a second would fall ever further behind. */
const MAX_BYTES_A_SECOND = 2 << 20;
const PAUSE_MS = 1000;

/** It ends only when aborted, or on an error that trying again cannot mend. */
export async function follow(query: Query, follower: Follower, signal: AbortSignal): Promise<void> {
  let lastId: string | undefined;
  const readUntilBroken = async (): Promise<void> => {
    const { body } = await send("GET", "stream", {
      query,
      signal,
      headers: lastId ? { "last-event-id": lastId } : {},
    });
    follower.onOpen();
    const parser = createParser({
      onEvent({ id, event, data }) {
        lastId = event === "error" ? undefined : (id ?? lastId);
        if (event !== "error" && data !== "") follower.onEvent(data);
      },
    });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let [second, bytes] = [0, 0];
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
      parser.feed(piece.value);
      const now = Math.floor(performance.now() / 1000);
      [second, bytes] = [now, (now === second ? bytes : 0) + piece.value.length];
      if (bytes > MAX_BYTES_A_SECOND) {
        lastId = undefined;
        follower.onSkip();
        return reader?.cancel();
      }
    }
    throw new Error("The stream has ended.");
  };
  while (!signal.aborted) {
    await readUntilBroken().catch((error: unknown) => {
      const cannotResume = lastId !== undefined && hasStatus(error, 400, 410);
      if (cannotResume) lastId = undefined;
      else if (hasStatus(error, 400, 401, 403)) throw error;
      if (!signal.aborted) follower.onLoss(error);
    });
    await sleep(PAUSE_MS, signal);
  }
}
