import type { FunctionComponent, VNode } from "preact";

import { useLoad } from "../lib/useLoad";
import { Failure, Spinner } from "./feedback";

/** For a page, or a part of one, whose libraries are large. */
export function lazy<P extends object>(load: () => Promise<FunctionComponent<P>>): FunctionComponent<P> {
  let Loaded: FunctionComponent<P> | undefined;
  return function Lazy(props: P): VNode {
    const { error } = useLoad([], async () => void (Loaded = await load()));
    if (Loaded) return <Loaded {...props} />;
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
