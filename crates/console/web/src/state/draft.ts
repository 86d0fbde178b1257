// Changes that have not been deployed. They outlast other pages, and a reload.
import { effect, signal } from "@preact/signals";

import type { FileContent, Files } from "../api/types";
import { stored } from "../lib/storage";

/** `null` stands for no file. */
interface Change {
  original: FileContent | null;
  content: string | null;
}

export const draft = signal(new Map(JSON.parse(stored("tab").get("draft") ?? "[]") as [string, Change][]));

effect(() => {
  if (!stored("tab").set("draft", JSON.stringify([...draft.value]))) stored("tab").set("draft", null);
});
addEventListener("beforeunload", (event) => draft.value.size > 0 && event.preventDefault());

export const fileOf = (files: Files, name: string): FileContent | null =>
  Object.hasOwn(files, name) ? (files[name] ?? null) : null;
export const isSame = (a: FileContent | null, b: FileContent | null): boolean =>
  a === b || JSON.stringify(a) === JSON.stringify(b);

/** The server notes under this which scripts of a one-file app are only imported. */
export const ROLES = ".role/";

/** The editor knows one kind of line end. */
export const withNewlines = (text: string): string => text.replace(/\r\n?/g, "\n");

export function edit(deployed: Files, name: string, content: string | null): void {
  const next = new Map(draft.value);
  const { original } = next.get(name) ?? { original: fileOf(deployed, name) };
  const present = fileOf(deployed, name);
  if (content === (typeof present === "string" ? withNewlines(present) : present)) next.delete(name);
  else next.set(name, { original, content });
  draft.value = next;
}

export function drafted(deployed: Files, changes = draft.value): Files {
  const files = new Map(Object.entries(deployed));
  for (const [name, { content }] of changes) {
    if (content !== null) files.set(name, content);
    else [name, ROLES + name].forEach((gone) => files.delete(gone));
  }
  return Object.fromEntries(files);
}

/** The files that someone else has changed since this draft did. */
export function conflicts(deployed: Files): string[] {
  return [...draft.value]
    .filter(([name, { original }]) => !isSame(original, fileOf(deployed, name)))
    .map(([name]) => name);
}
