import { readFileSync } from "node:fs";

import type { Page } from "@playwright/test";

import { SENSOR, button, confirm, expect, heading, keys, link, reading, region, rows, test } from "./support";

async function exported(page: Page, format: string) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, `Export ${format}`).click(),
  ]);
  return readFileSync(await download.path(), "utf8");
}

test("the tail follows, filters and pauses", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish(reading(0, "before", 1));
  await page.goto(`${server.url}/#/events`);
  const events = rows(page, "Events found");
  await expect(events).toHaveText([/before/]);
  await server.publish(reading(1, "after", 9));
  await expect(events).toHaveText([/TooWarm/, /after/, /before/]);
  await page.getByLabel("Filter").fill("temp < 5");
  await page.keyboard.press("Enter");
  await expect(events).toHaveText([/before/]);
  await button(page, "Pause").click();
  await server.publish([reading(2, "cold", 2), reading(2, "warm", 7)]);
  await expect(events).toHaveText([/before/]);
  await button(page, "Follow").click();
  await expect(events).toHaveText([/cold/, /before/]);
  await server.publish(Array.from({ length: 3000 }, (_, n) => reading(3, `k${n}`, 0)));
  await expect(events.first()).toContainText("k2999");
  await expect(events).toHaveCount(100);
});

test("history is searched by filter and local time, and exported whole", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish(Array.from({ length: 200 }, (_, n) => reading(n, "a", -n)));
  await page.goto(`${server.url}/#/events/history`);
  await expect(rows(page, "Events found").first()).toContainText("temp -199");
  await page.getByLabel("From", { exact: true }).fill("2026-01-01T01:00:30");
  await page.getByLabel("Before").fill("2026-01-01T01:02");
  await page.getByLabel("Filter").fill("temp <> -119");
  await button(page, "Search").click();
  await expect(rows(page, "Events found").first()).toContainText("temp -118");
  await button(page, "Show more").click();
  await expect(page.getByText("89 in all")).toBeVisible();
  await page.reload();
  const lines = (await exported(page, "CSV")).split("\r\n");
  expect([lines.length, lines[0]]).toEqual([91, '\ufeff"$time","type","time","id","temp","$id"']);
  expect(lines[1]).toContain('"2026-01-01T00:00:30.000Z","a",-30,');
});

test("text is never markup or a formula, and long ids keep their digits", async ({ page, machine }) => {
  const [server, id] = [await machine.serve(), "1234567890123456789"];
  const markup = '<img src=x onerror="alert(1)"><script>alert(2)</script>';
  const formulas = {
    "=name": "=1+1",
    plus: " +1",
    at: "@SUM(1)",
    tab: "\t-2",
    split: "a;=1",
    line: "a\n=1",
    wide: "＝1",
    list: [";=1"],
  };
  await server.publish({ ...reading(0, markup, markup), [markup]: 1, ...formulas });
  await server.publish(`{"type":"Reading","time":"2026-01-01T00:00:01Z","id":${id},"temp":9}\n{${markup}\n`);
  for (const view of ["", "events", "events/history", "dead-letters", "eventlets/Sensor"]) {
    await page.goto(`${server.url}/#/${view}`);
    await expect(page.getByRole("main")).toContainText(view ? "<img src=x" : "1 dead letter");
    await expect(page.locator("main img, main script")).toHaveCount(0);
  }
  await keys(page).last().getByRole("link").click();
  await expect(heading(page)).toHaveText(markup);
  await page.goBack();
  await link(page, id).click();
  await expect(region(page, "Timeline")).toContainText(`id ${id}`);
  await button(page, "Pause").click();
  await expect(button(page, "Resume")).toBeVisible();
  expect((await server.get(`eventlets/Sensor/instances/${id}`)).status).toBe("paused");

  await link(page, "Events").click();
  expect(await exported(page, "JSON Lines")).toContain(`"id":${id},`);
  const csv = await exported(page, "CSV");
  expect(csv).toContain(`,'${id},9,`);
  expect(csv).toContain(`"'=1+1","' +1","'@SUM(1)","'\t'-2","a;'=1","a\n'=1","'＝1","["";'=1""]"`);
  expect(csv.split(/[,;\t\n]/).filter((cell) => /^[\s"]*[=+\-@＝]/.test(cell))).toEqual([]);
});

test("dead letters are retried, corrected and discarded", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish([..."abc"].map((id) => reading(0, id, "broken")));
  await server.publish('{"type":"Reading","id":"d","temp":ERR}\n');
  await page.goto(`${server.url}/#/dead-letters`);
  const letters = rows(page, "Dead letters");
  await expect(letters).toHaveText([
    /Sensor a.*no temperature sensor.js:9/,
    /Sensor b/,
    /Sensor c/,
    /Input.*ERR/,
  ]);
  await button(letters.first(), "Retry").click();
  await expect(page.getByRole("status")).toContainText("Not retried: 1 dead letter.");

  await server.call("PUT", "eventlets/Sensor", SENSOR.replace(/ *if .*throw.*\n/, ""));
  await expect(letters.last()).toContainText("Sensor a");
  await letters.filter({ hasText: "Sensor a" }).getByRole("checkbox").check();
  await letters.filter({ hasText: "Sensor b" }).getByRole("checkbox").check();
  await button(page.getByRole("group", { name: "Selection" }), "Retry").click();
  await expect(letters).toHaveCount(2);
  expect((await server.get("eventlets/Sensor/instances/b")).state.readings).toBe(1);

  await button(page, "Correct").click();
  await confirm(page, "Publish");
  await expect(page.getByRole("alert")).toContainText("nothing was published");
  await page.getByRole("textbox", { name: "Events" }).fill(JSON.stringify(reading(1, "d", 4)));
  await confirm(page, "Publish");
  await expect(letters).toHaveText([/Sensor c/]);
  expect((await server.get("eventlets/Sensor/instances/d")).state.last).toBe(4);
  await button(page, "Discard").click();
  await confirm(page, "Discard");
  await expect(page.getByText("No dead letters")).toBeVisible();
});
