import { signal } from "@preact/signals";

export interface Notice {
  text: string;
  isFailure: boolean;
}

export const notices = signal<Notice[]>([]);

export function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

/** A failure stays until it is dismissed, or the page is left. */
export function notify(text: string, isFailure = false): void {
  const notice = { text, isFailure };
  notices.value = [...notices.value.slice(-2), notice];
  if (!isFailure) setTimeout(() => dismiss(notice), 5000);
}
