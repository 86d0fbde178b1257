import { computed, effect, signal } from "@preact/signals";

import { stored } from "../lib/storage";

export const THEMES = ["system", "light", "dark"] as const;
export type Theme = (typeof THEMES)[number];

export const theme = signal<Theme>(THEMES.find((each) => each === stored("device").get("theme")) ?? "system");

const preference = matchMedia("(prefers-color-scheme: dark)");
const prefersDark = signal(preference.matches);
preference.addEventListener("change", () => (prefersDark.value = preference.matches));

export const isDark = computed(() => (theme.value === "system" ? prefersDark.value : theme.value === "dark"));

effect(() => {
  document.documentElement.style.colorScheme = isDark.value ? "dark" : "light";
  stored("device").set("theme", theme.value);
});
