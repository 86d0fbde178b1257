import { useState } from "preact/hooks";

export interface Action {
  isBusy: boolean;
  error?: unknown;
  run: (work: () => Promise<void>) => void;
}

/** For what a person starts: one at a time, with its failure kept to be shown. */
export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: unknown }>({ isBusy: false });
  const run = (work: () => Promise<void>): void => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: unknown) => setState({ isBusy: false, error }),
    );
  };
  return { ...state, run };
}
