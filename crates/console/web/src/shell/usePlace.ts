import type { RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { notices } from "../state/notices";
import { route } from "../state/route";

/** A page's rows may take this long to come back. */
const RESTORE_WITHIN_MS = 3000;

/** Does on a change of page what a browser does on loading one: it starts at the top, or where it was left. */
export function usePlace(main: RefObject<HTMLElement | null>): void {
  const place = JSON.stringify([route.value.path, route.value.query.key]);
  const lastPlace = useRef(place);
  useEffect(() => {
    history.scrollRestoration = "manual";
    const noteScroll = (): void => history.replaceState({ top: scrollY }, "");
    addEventListener("click", noteScroll, true);
    return () => removeEventListener("click", noteScroll, true);
  }, []);
  useEffect(() => {
    if (lastPlace.current === place) return;
    lastPlace.current = place;
    notices.value = notices.value.filter(({ isFailure }) => !isFailure);
    main.current?.focus({ preventScroll: true });
    const { top = 0 } = (history.state ?? {}) as { top?: number };
    const deadline = performance.now() + RESTORE_WITHIN_MS;
    const growing = new ResizeObserver(() => {
      if (performance.now() < deadline) scrollTo(0, top);
      if (scrollY >= top - 1 || performance.now() >= deadline) growing.disconnect();
    });
    growing.observe(document.body);
    return () => growing.disconnect();
  }, [main, place]);
}
