import { readFileSync } from "node:fs";
import { resolve } from "node:path";

import AxeBuilder from "@axe-core/playwright";

import { START, button, confirm, expect, link, region, rows, test } from "./support";

const VISITORS = Object.fromEntries(
  ["visitors.dpl", "eventlets.toml", "tables/persons.csv", "tables/rooms.csv"].map((name) => [
    name,
    readFileSync(resolve(import.meta.dirname, "../../../../examples/visitors", name), "utf8"),
  ]),
);

const position = (second: number, person: string, x: number) => ({
  type: "Position",
  time: START + second * 1000,
  person,
  x,
  y: 5,
});

test("the map is live, and a firing shows its facts", async ({ page, machine }) => {
  const server = await machine.serve({
    ...VISITORS,
    "tables/persons.csv": `${VISITORS["tables/persons.csv"]}<b>x</b>,employee\n`,
  });
  await server.publish([position(0, "gina", 5), position(0, "<b>x</b>", 2)]);
  await page.goto(`${server.url}/#/policies`);
  const map = region(page, "Map");
  await expect(map.locator(".area text")).toHaveText(["lab", "lobby", "office", "workshop"]);
  await expect(map.locator(".point text")).toHaveText(["<b>x</b>", "gina"]);
  await server.publish(position(1, "gina", 30));
  await expect(map.locator(".involved text")).toHaveText("gina");
  await expect(rows(page, "Firings of visitors")).toContainText("is inside room lab");
  await expect(region(page, "visitors")).toContainText("Fired1");
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);

  for (let step = 0; step < 6; step++) await button(page, "Zoom in").click();
  await expect(map.locator(".area text")).toHaveText(["office"]);
  await button(page, "Show all").click();
  await expect(map.locator(".area text")).toHaveCount(4);
});

test("a policy is written with completion, beside similar ones, and deployed", async ({ page, machine }) => {
  const server = await machine.serve({
    ...VISITORS,
    "eventlets.toml": `${VISITORS["eventlets.toml"]}\n[actions]\n"sound alarm" = { opposite = "stay quiet" }`,
  });
  await page.goto(`${server.url}/#/policies`);
  await button(page, "New policy").click();
  await page.getByLabel("Name").fill("calm");
  await confirm(page, "Create");
  const code = page.getByRole("textbox", { name: "Code of calm.dpl" });
  await code.press("ControlOrMeta+End");
  for (const [typed, offered] of [
    ["per", /^person/],
    [" A with attribute st", /^status/],
    [" = gu", /^guest/],
    [" IS IN", /^INSIDE/],
    [" ro", /^room/],
    [" THEN sta", /^stay quiet/],
  ] as const) {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name: offered }).click();
  }
  await expect(code).toContainText(
    "IF person A with attribute status = 'guest' IS INSIDE room THEN stay quiet",
  );
  await expect(region(page, "Similar policies")).toContainText("visitors.dpl");
  await expect(region(page, "Problems")).toContainText("sound alarm");
  await button(page, "Deploy").click();
  await confirm(page, "Deploy");
  await link(page, "Policies").click();
  await expect(region(page, "calm")).toContainText("sound alarm");
});
