import { useRef, useState } from "preact/hooks";

type Handlers = Record<"onPointerMove" | "onPointerLeave" | "onFocusIn" | "onFocusOut", () => void>;

/** Keeps a live list still while it is pointed at or has the focus, so that its links can be hit. */
export function useHeld<T>(live: T): [T, Handlers, boolean] {
  const [[isPointedAt, setPointedAt], [hasFocus, setFocus]] = [useState(false), useState(false)];
  const [shown, isHeld] = [useRef(live), isPointedAt || hasFocus];
  if (!isHeld) shown.current = live;
  const handlers = {
    onPointerMove: () => setPointedAt(true),
    onPointerLeave: () => setPointedAt(false),
    onFocusIn: () => setFocus(true),
    onFocusOut: () => setFocus(false),
  };
  return [shown.current, handlers, isHeld];
}
