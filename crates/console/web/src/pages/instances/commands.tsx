import { CircleCheck, Pause, Play } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { callInstance } from "../../api/routes";
import type { Command } from "../../api/types";
import { clip, plural } from "../../lib/format";
import { useAction } from "../../lib/useAction";
import { Dialog } from "../../ui/Dialog";
import { actOnEach } from "../../ui/selection";
import { keyLabel } from "../../ui/values";

export const COMMANDS = {
  pause: {
    verb: "Pause",
    past: "Paused",
    Icon: Pause,
    effect: "Timers stop, and events are kept by the delivery policy.",
  },
  resume: { verb: "Resume", past: "Resumed", Icon: Play, effect: "Kept events and overdue timers then run." },
  complete: {
    verb: "Complete",
    past: "Completed",
    Icon: CircleCheck,
    effect: "onRemove runs, and the state and any kept events are dropped. This cannot be undone.",
  },
};

interface ButtonProps {
  commands?: Command[];
  suffix?: string;
  isBusy?: boolean;
  order: (command: Command) => void;
}

export function CommandButtons({
  commands = ["pause", "resume", "complete"],
  suffix = "",
  isBusy,
  order,
}: ButtonProps): VNode {
  // By place, so that the focus stays when Pause turns into Resume.
  const button = (command: Command, place: number): VNode => {
    const { verb, Icon } = COMMANDS[command];
    return (
      <button key={place} aria-busy={isBusy} onClick={() => order(command)}>
        <Icon />
        {verb + suffix}
      </button>
    );
  };
  return <>{commands.map(button)}</>;
}

/** For one instance, or a selection. */
export function InstanceCommands({
  eventlet,
  keys,
  commands,
  done,
}: {
  eventlet: string;
  keys: string[];
  commands?: Command[];
  done: () => void;
}): VNode {
  const [action, [isAsking, setAsking]] = [useAction(), useState(false)];
  const obey = async (command: Command): Promise<void> => {
    await actOnEach(keys, COMMANDS[command].past, "instance", (key) =>
      callInstance("POST", { eventlet, key }, `/${command}`),
    );
    done();
  };
  const whom =
    keys.length === 1 ? `${eventlet} ${clip(keyLabel(keys[0] ?? ""), 60)}` : plural(keys.length, "instance");
  return (
    <>
      <CommandButtons
        commands={commands}
        isBusy={action.isBusy}
        order={(command) => (command === "complete" ? setAsking(true) : action.run(() => obey(command)))}
      />
      {isAsking && (
        <Dialog
          title={`Complete ${whom}?`}
          verb="Complete"
          isDangerous
          act={() => obey("complete")}
          close={() => setAsking(false)}
        >
          <p>{COMMANDS.complete.effect}</p>
        </Dialog>
      )}
    </>
  );
}
