import AxeBuilder from "@axe-core/playwright";
import type { Locator, Page } from "@playwright/test";

import { button, expect, heading, link, reading, region, test } from "./support";

const VIEWS = [
  "",
  "network",
  "eventlets/Sensor",
  "eventlets/Sensor/instance?key=a",
  "events",
  "events/history",
  "dead-letters",
  "services",
  "services/Sensor",
  "subscriptions",
  "editor",
  "versions",
];

async function tabTo(page: Page, target: Locator) {
  await expect(target).toBeVisible();
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if (await target.evaluate((element) => element === document.activeElement)) return;
  }
  throw new Error(`Tab does not reach ${target}`);
}

test("the keyboard is enough", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish(reading(0, "a", 1));
  await page.goto(server.url);
  for (const target of [link(page, "Sensor"), link(page, "a"), button(page, "Complete")]) {
    await tabTo(page, target);
    await page.keyboard.press("Enter");
  }
  await page.keyboard.press("Escape");
  await expect(button(page, "Complete")).toBeFocused();
  await page.keyboard.press("Enter");
  await tabTo(page, button(page.getByRole("dialog"), "Complete"));
  await page.keyboard.press("Enter");
  await expect(region(page, "State")).toContainText("has no instance");
  await tabTo(page, link(page, "Editor"));
  await page.keyboard.press("Enter");
  await tabTo(page, page.getByRole("textbox"));
  await tabTo(page, region(page, "Problems"));
});

test("the theme follows the system until one is chosen", async ({ page, machine }) => {
  const [dark, light] = ["rgb(14, 17, 22)", "rgb(245, 246, 248)"];
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto((await machine.serve()).url);
  await expect(page.locator("body")).toHaveCSS("background-color", dark);
  await button(page, "Light theme").click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", light);
});

test("every view passes WCAG AA in both themes, and fits a phone", async ({ page, machine }) => {
  const server = await machine.serve();
  const { firstId } = await server.publish([
    reading(0, "a", 3),
    reading(1, "a", 9),
    reading(2, "a", "broken"),
  ]);
  await server.call("POST", "subscriptions", { filter: "temp > 8" });
  for (const view of [...VIEWS, `events/${firstId}`, "nowhere"]) {
    await page.setViewportSize({ width: 1440, height: 900 });
    await page.goto(`${server.url}/#/${view}`);
    await expect(heading(page)).toBeVisible();
    await expect(page.locator(".card").first().or(page.getByText("no such page"))).toBeVisible();
    await expect(page.locator(".spinner")).toHaveCount(0);
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      await expect(page.locator("html")).toHaveCSS("color-scheme", colorScheme);
      const { violations } = await new AxeBuilder({ page })
        .setLegacyMode()
        .withTags(["wcag2a", "wcag2aa", "wcag21aa"])
        .analyze();
      expect
        .soft(
          violations.flatMap(({ id, nodes }) =>
            nodes.map(({ html }) => `${view}, ${colorScheme}, ${id}: ${html}`),
          ),
        )
        .toEqual([]);
    }
    await page.setViewportSize({ width: 390, height: 800 });
    await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth), view).toBe(390);
  }
});
