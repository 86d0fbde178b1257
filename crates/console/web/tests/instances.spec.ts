import { START, button, confirm, expect, heading, keys, link, reading, region, rows, test } from "./support";

test("instances are searched by key and state, and a search has a link", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish(
    Array.from({ length: 120 }, (_, n) => reading(0, `s${String(n).padStart(3, "0")}`, n / 20)),
  );
  await page.goto(`${server.url}/#/eventlets`);
  await expect(keys(page)).toHaveCount(50);
  await page.getByLabel("Select all shown").check();
  await button(page, "Select all that match").click();
  await expect(page.getByText("120 selected")).toBeVisible();
  await button(page, "Pause").click();
  await expect(page.getByRole("status")).toContainText("Paused 120 instances.");
  await link(page, "s045").click();
  await expect(heading(page)).toHaveText("s045");
  await page.goBack();
  await expect(link(page, "s045")).toBeInViewport();
  await button(page, "Show more").click();
  await expect(keys(page)).toHaveCount(100);
  await page.getByLabel("Key starts with").fill("s11");
  await page.keyboard.press("Enter");
  await expect(keys(page)).toHaveCount(10);
  await page.getByLabel("Filter over state").fill("last >");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("^");
  await page.getByLabel("Filter over state").fill("last > 5.87");
  await page.keyboard.press("Enter");
  await expect(keys(page)).toHaveText(["s118", "s119"]);
  await page.reload();
  await expect(keys(page)).toHaveText(["s118", "s119"]);
  await page.goBack();
  await expect(page.getByLabel("Filter over state")).toHaveValue("last >");
});

test("a selection is paused, resumed and completed, and keys are instantiated", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish([..."abc"].map((id) => reading(0, id, 1)));
  const statuses = async () =>
    (await server.get("eventlets/Sensor/instances")).instances.map(({ key, status }) => `${key} ${status}`);
  await page.goto(`${server.url}/#/eventlets/Sensor`);
  await page.getByLabel("Select a", { exact: true }).check();
  await page.getByLabel("Select c").check();
  await button(page, "Pause").click();
  await expect(rows(page, "Instances found")).toHaveText([/paused/, /active/, /paused/]);
  await page.getByLabel("Select c").uncheck();
  await button(page, "Resume").click();
  await expect.poll(statuses).toEqual(["a active", "b active", "c paused"]);
  await button(page, "Complete").click();
  await confirm(page, "Cancel");
  expect(await statuses()).toHaveLength(3);
  await button(page, "Complete").click();
  await confirm(page, "Complete");
  await expect(keys(page)).toHaveText(["b", "c"]);

  await button(page, "Instantiate").click();
  await page.getByLabel("Keys").fill("x\ny");
  await page.getByLabel("Parameters").fill("{limit");
  await confirm(page, "Instantiate");
  await expect(page.getByRole("alert")).toContainText("not JSON");
  await page.getByLabel("Parameters").fill('{"limit": 2}');
  await page.getByText("A validity of its own").click();
  await page.getByLabel("Timeout").fill("90s");
  await confirm(page, "Instantiate");
  await expect(keys(page)).toHaveText(["b", "c", "x", "y"]);
  expect(await server.get("eventlets/Sensor/instances/y")).toMatchObject({
    params: { limit: 2 },
    validity: { timeout: "1m30s" },
  });

  await button(page, "Pause all").click();
  await confirm(page, "Pause all");
  await expect(rows(page, "Instances found")).toHaveText(Array(4).fill(/paused/));
});

test("one instance shows its state, timers, timeline and plot, and obeys", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish([
    reading(0, "a", 3),
    reading(60, "a", 9.5),
    reading(90, "a", "broken"),
    reading(120, "a", 7),
  ]);
  await page.goto(`${server.url}/#/eventlets/Sensor/instance?key=a`);
  await expect(region(page, "State")).toContainText("readings 3");
  await expect(region(page, "Timers")).toContainText("warm2026-01-01 01:06:00 in 4 min");
  const steps = region(page, "Timeline").getByRole("listitem");
  await expect(steps).toHaveText([
    /last 9.5 → 7/,
    /no temperature/,
    /temp 9.5.*readings 1 → 2.*publishedTooWarm/,
    /onEvent/,
    /onInstantiation/,
  ]);
  await page.getByLabel("Hide plain events").check();
  await expect(steps).toHaveCount(3);
  await expect(page.getByRole("img", { name: "temp, from 3 to 9.5" })).toBeVisible();
  await page.getByLabel("Attribute to plot").selectOption("state.readings");
  await expect(page.getByRole("img", { name: "readings, from 0 to 3" })).toBeVisible();

  await button(page, "Pause").click();
  await expect(button(page, "Resume")).toBeFocused();
  await server.publish(reading(130, "a", 1));
  await expect(region(page, "Life")).toContainText("Kept for it1 event");
  await button(page, "Resume").click();
  await expect(region(page, "State")).toContainText("readings 4");
  await button(page, "Complete").click();
  await confirm(page, "Complete");
  await expect(region(page, "State")).toContainText("Its timeline remains");
  await button(page, "Instantiate").click();
  await confirm(page, "Instantiate");
  await expect(region(page, "State")).toContainText("readings 0");
});

test("one click leads from a published event to its cause", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish([reading(0, "a", 11), reading(1, "b", 12)]);
  await server.call("POST", "clock", { time: START + 30 * 86400e3 });
  await server.publish(reading(30 * 86400, "a", 1));
  await page.goto(`${server.url}/#/events/history?kind=published`);
  await link(rows(page, "Events found").filter({ hasText: "temp 12" }), "Cause").click();
  await expect(heading(page)).toHaveText("Reading");
  await expect(region(page, "Attributes")).toContainText('id "b"');
  await page.goBack();
  await link(rows(page, "Events found").filter({ hasText: /StillWarm.*"a"/ }), "Cause").click();
  await expect(heading(page)).toHaveText("a");
  await expect(page.locator("[aria-current=step]")).toContainText(/onTimer.*StillWarm/);
  await link(region(page, "Timeline"), "TooWarm").click();
  await expect(region(page, "What caused it").getByRole("listitem")).toHaveText([
    /TooWarm.*published by Sensor a/,
    /Reading.*temp 11.*from outside/,
  ]);
});

test("any key can be opened and commanded alone", async ({ page, machine }) => {
  const server = await machine.serve();
  const odd = ["", ".", "..", "-", "a/b?c#d&e=%41 +", "ключ"];
  await server.publish(odd.map((id) => reading(0, id, 1)));
  for (const [done, key] of odd.entries()) {
    await page.goto(`${server.url}/#/eventlets/Sensor`);
    await link(page, key || '""').click();
    await button(page, "Pause").click();
    await expect(button(page, "Resume")).toBeVisible();
    expect(await server.get("eventlets/Sensor")).toMatchObject({ status: "active", paused: done + 1 });
  }
});

test("compound keys and no key", async ({ page, machine }) => {
  const counter = (name: string, key: string) =>
    `export default class ${name} { ${key} n = 0; onEvent() { this.n++; } }`;
  const server = await machine.serve({
    "pair.js": counter("Pair", 'static key = ["id", "temp"];'),
    "all.js": counter("All", ""),
  });
  await server.publish([reading(0, "a", 1), reading(0, "b", 2)]);
  await page.goto(`${server.url}/#/eventlets/Pair?prefix=${encodeURIComponent('["b",')}`);
  await expect(keys(page)).toHaveText(['["b",2]']);
  await keys(page).getByRole("link").click();
  await expect(region(page, "State")).toContainText("n 1");
  await page.goto(`${server.url}/#/eventlets/All`);
  await link(page, "The only instance").click();
  await expect(region(page, "State")).toContainText("n 2");
});
