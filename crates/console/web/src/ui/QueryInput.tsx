import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { VERBATIM } from "../lib/forms";

interface Props {
  name: string;
  value: string;
  class?: string;
  placeholder?: string;
  isTime?: boolean;
}

/** It follows the link, as when going back, and otherwise keeps what has been typed. */
export function QueryInput({ value, isTime, ...rest }: Props): VNode {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  return isTime ? (
    <input ref={input} type="datetime-local" step={1} {...rest} />
  ) : (
    <input ref={input} type="text" {...rest} {...VERBATIM} />
  );
}
