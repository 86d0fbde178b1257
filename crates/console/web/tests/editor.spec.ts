import type { Page } from "@playwright/test";

import { SENSOR, button, confirm, expect, link, reading, region, rows, test } from "./support";

const code = (page: Page) => page.getByRole("textbox", { name: /^Code of/ });

async function replaceCode(page: Page, text: string) {
  await code(page).press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

test("code is highlighted and completed, and errors show in place", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish({ ...reading(0, "a", 1), humidity: 40 });
  await page.goto(`${server.url}/#/editor?file=sensor.js&line=10`);
  await expect(region(page, "Problems")).toHaveText("No problems");
  await expect(code(page).getByText("export", { exact: true })).toHaveCSS("color", "rgb(124, 53, 196)");
  await page.keyboard.type("ctx.setT");
  await expect(page.getByRole("option")).toHaveText(["setTimer", /setValidity/]);
  await page.keyboard.type("imer(event.hum");
  await page.getByRole("option", { name: /humidity/ }).click();
  await expect(code(page)).toContainText("ctx.setTimer(event.humidity");

  await replaceCode(page, SENSOR.replace("type = 'Reading'", "type = '🌡' AND AND"));
  await expect(page.locator(".cm-lintRange-error")).toHaveText("AND");
  await expect(region(page, "Problems")).toContainText("sensor.js:2:");
  await button(page, "Deploy").click();
  await expect(page.getByRole("alert")).toContainText("sensor.js:2");
  await expect(button(page.getByRole("dialog"), "Deploy")).toBeDisabled();
  await page.keyboard.press("Escape");
  await button(page, "Discard changes").click();
  await confirm(page, "Discard");
  await expect(code(page)).toContainText("type = 'Reading'");
  await expect(region(page, "Problems")).toHaveText("No problems");

  await button(page, "New file").click();
  await page.getByLabel("Name").fill("mean.epl");
  await confirm(page, "Create");
  await expect(code(page)).toContainText("@name('Mean')");
  await replaceCode(page, "select avg(temp) as mean from ");
  await page.keyboard.type("Rea");
  await page.getByRole("option", { name: /Reading/ }).click();
  await page.keyboard.type("#lenght(3)");
  await expect(page.locator(".cm-lintRange-error")).toContainText("lenght");
  await expect(code(page).getByText("select", { exact: true })).toHaveCSS("color", "rgb(124, 53, 196)");
});

test("a change is tried on history, deployed and rolled back", async ({ page, machine }) => {
  const server = await machine.serve();
  await server.publish([reading(0, "a", 5), reading(1, "a", 9), reading(2, "a", 12)]);
  await page.goto(`${server.url}/#/editor`);
  await replaceCode(page, SENSOR.replace("event.temp > (ctx.params.limit ?? 8)", "event.temp < 10"));
  await page.reload();
  await button(page, "Dry run").click();
  await expect(region(page, "Dry run")).toContainText("1 unchanged1 added1 removed");
  await expect(rows(page, "Outputs that differ")).toHaveText([/added.*temp 5/, /removed.*temp 12/]);
  expect((await server.get("app")).version).toBe(1);

  await button(page, "Deploy").click();
  await expect(page.getByRole("dialog")).toContainText("ChangesSensor");
  await confirm(page, "Deploy");
  await expect(page.getByRole("main").getByText("version 2", { exact: true })).toBeVisible();
  await expect(code(page)).toContainText("event.temp < 10");
  expect((await server.get("eventlets/Sensor/instances/a")).state.readings).toBe(3);

  await link(page, "Versions").click();
  await expect(region(page, "What version 2 changed").locator(".cm-deletedChunk")).toContainText(
    "ctx.params.limit",
  );
  await link(page, "Version 1").click();
  await button(page, "Roll back to this").click();
  await confirm(page, "Roll back");
  await expect(rows(page, "Versions").first()).toContainText("Version 3 running");
  expect((await server.get("app")).files["sensor.js"]).toBe(SENSOR);
});

test("a loss of state is refused, and another's deployment is not overwritten unseen", async ({
  page,
  machine,
}) => {
  const server = await machine.serve();
  await server.publish(reading(0, "a", 5));
  await page.goto(`${server.url}/#/editor`);
  await replaceCode(page, SENSOR.replaceAll("readings", "count"));
  await button(page, "Deploy").click();
  await expect(page.getByRole("alert")).toContainText(/refused.*readings/);
  await confirm(page, "Cancel");

  await replaceCode(page, `// mine\n${SENSOR}`);
  await server.call("PUT", "app", {
    files: { "sensor.js": `// theirs\n${SENSOR}`, "q.epl": "select * from Other" },
  });
  await expect(page.getByText("Version 2 changed sensor.js after you began")).toBeVisible();
  await expect(code(page)).toContainText("// mine");
  await button(page, "Deploy").click();
  await confirm(page, "Deploy");
  await expect
    .poll(async () => (await server.get("app")).files)
    .toEqual({ "sensor.js": `// mine\n${SENSOR}`, "q.epl": "select * from Other" });
});
