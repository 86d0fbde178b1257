import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

import { submitting } from "../lib/forms";
import { useAction } from "../lib/useAction";
import { Failure } from "./feedback";

interface Props {
  title: string;
  verb: string;
  isDangerous?: boolean;
  isBlocked?: boolean;
  isWide?: boolean;
  /** The dialog closes when this succeeds, and else shows why not. */
  act: (field: (name: string) => string) => Promise<void>;
  close: () => void;
  children?: ComponentChildren;
}

export function Dialog({ title, verb, isDangerous, isBlocked, isWide, act, close, children }: Props): VNode {
  const [dialog, heading, action] = [useRef<HTMLDialogElement>(null), useId(), useAction()];
  useLayoutEffect(() => dialog.current?.showModal(), [dialog]);
  // Closing it natively gives the focus back to what opened it.
  const dismiss = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} class={isWide ? "wide" : undefined} aria-labelledby={heading} onClose={close}>
      <form onSubmit={submitting((field) => action.run(() => act(field).then(dismiss)))}>
        <h2 id={heading}>{title}</h2>
        <div class="stack">{children}</div>
        <Failure error={action.error} />
        <div class="row end">
          <button type="button" onClick={dismiss}>
            Cancel
          </button>
          <button class={isDangerous ? "danger" : "primary"} disabled={isBlocked} aria-busy={action.isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
