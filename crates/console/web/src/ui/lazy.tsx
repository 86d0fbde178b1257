import type { FunctionComponent, VNode } from "preact";

import { useLoad } from "../lib/useLoad";
import { Failure, Spinner } from "./feedback";

/** For a page whose libraries are large. */
export function lazy(load: () => Promise<FunctionComponent>): FunctionComponent {
  let Loaded: FunctionComponent | undefined;
  return function Lazy(): VNode {
    const { error } = useLoad([], async () => void (Loaded = await load()));
    if (Loaded) return <Loaded />;
    return error ? (
      <Failure
        error="This page did not load. The server may be down, or newer than this tab."
        retry={() => location.reload()}
      />
    ) : (
      <Spinner />
    );
  };
}
