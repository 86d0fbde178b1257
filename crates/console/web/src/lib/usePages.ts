import { useRef } from "preact/hooks";

import type { Page } from "../api/routes";
import type { Pace } from "./polling";
import { type Loaded, useLoad } from "./useLoad";

export const PAGE_SIZE = 50;

export type PageSource<T> = (
  signal: AbortSignal,
  at: { cursor: string | null; limit: number },
) => Promise<Page<T>>;

/** A search gives short or empty pages on its way, so this goes on until it has enough. */
export async function gather<T>(
  source: PageSource<T>,
  wanted: number,
  signal: AbortSignal,
  from?: Page<T>,
): Promise<Page<T>> {
  let page = from ?? (await source(signal, { cursor: null, limit: wanted }));
  while (page.next !== null && page.items.length < wanted) {
    const { items, next } = await source(signal, { cursor: page.next, limit: wanted - page.items.length });
    page = { items: page.items.concat(items), next };
  }
  return page;
}

export interface Pages<T> extends Loaded<Page<T>> {
  loadMore: () => void;
}

export function usePages<T>(identity: unknown[], source: PageSource<T>, pace?: Pace): Pages<T> {
  const key = JSON.stringify(identity);
  const extent = useRef<{ key: string; wanted: number; continues?: Page<T> }>({ key, wanted: PAGE_SIZE });
  if (extent.current.key !== key) extent.current = { key, wanted: PAGE_SIZE };
  const load = (signal: AbortSignal): Promise<Page<T>> => {
    const { wanted, continues } = extent.current;
    extent.current = { key, wanted };
    return gather(source, wanted, signal, continues);
  };
  const loaded = useLoad(identity, load, pace);
  const loadMore = (): void => {
    extent.current = { key, wanted: extent.current.wanted + PAGE_SIZE, continues: loaded.data };
    loaded.reload();
  };
  return { ...loaded, loadMore };
}
