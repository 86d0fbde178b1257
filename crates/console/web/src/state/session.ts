import { computed, signal } from "@preact/signals";

import { call, isRefused, token } from "../api/http";
import type { Access } from "../api/types";
import { stored } from "../lib/storage";
import { draft } from "./draft";

export const access = signal<Access | undefined>(undefined);

/** The server decides. This only keeps out of sight what it would refuse. */
export const may = computed(() => {
  const { roles = [], types = null } = access.value ?? {};
  return {
    publish: roles.includes("publish"),
    readEvents: roles.includes("read"),
    read: roles.includes("read") && types === null,
    admin: roles.includes("admin"),
  };
});

export async function signIn(secret: string, stays: boolean): Promise<void> {
  if (!/^[!-~]+$/.test(secret))
    throw new Error("A token has only printable ASCII characters, and no spaces.");
  access.value = await call<Access>("GET", "access", { headers: { authorization: `Bearer ${secret}` } });
  stored("device").set("token", stays ? secret : null);
  stored("tab").set("token", stays ? null : secret);
  token.value = secret;
  isRefused.value = false;
  void noteSession("POST");
}

/** The registry publishes it as an event. Signing in or out does not hang on that. */
async function noteSession(method: string): Promise<void> {
  await call(method, "session", { signal: AbortSignal.timeout(2000) }).catch(() => undefined);
}

/** Reloading drops all that was read. */
export function signOut(): void {
  stored("device").set("token", null);
  stored("tab").set("token", null);
  draft.value = new Map();
  void noteSession("DELETE").then(() => location.reload());
}
