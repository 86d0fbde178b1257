import type { Page } from "@playwright/test";

import { type Machine, button, confirm, expect, heading, keys, link, reading, rows, test } from "./support";

const ROLES = { OPS: "admin", READER: "read", ALERTS: "read:TooWarm", TRUCKS: "publish" };
const secret = (name: string) => `${name}-0123456789abcdef`;

async function guarded(machine: Machine) {
  const options = Object.entries(ROLES).map(([name, roles]) => `--token ${name}=${roles}`);
  const server = await machine.serve(
    undefined,
    options.join(" "),
    Object.fromEntries(Object.keys(ROLES).map((name) => [name, secret(name)])),
  );
  server.headers = { authorization: `Bearer ${secret("OPS")}` };
  await server.publish([reading(0, "a", 9), reading(0, "b", "broken")]);
  return server;
}

async function signIn(page: Page, name: string) {
  await page.getByLabel("Token").fill(secret(name));
  await button(page, "Sign in").click();
}

const pages = (page: Page) => page.getByRole("navigation", { name: "Pages" }).getByRole("link");

test("a link leads through sign-in, which lasts until sign-out", async ({ page, machine }) => {
  const urls: string[] = [];
  page.on("request", (request) => urls.push(request.url()));
  await page.goto(`${(await guarded(machine)).url}/#/eventlets/Sensor/instance?key=a`);
  await signIn(page, "WRONG");
  await expect(page.getByRole("alert")).toContainText("not one of this server's");
  await signIn(page, "OPS");
  await expect(heading(page)).toHaveText("a");
  await page.reload();
  await button(page, "Pause").click();
  await expect(button(page, "Resume")).toBeVisible();
  await button(page, "Sign out").click();
  await expect(heading(page)).toHaveText("Sign in to Eventlets");
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(
    "0123456789",
  );
  expect(urls.join()).not.toContain("0123456789");
});

test("each role sees what it may use", async ({ page, machine }) => {
  const server = await guarded(machine);
  await page.goto(`${server.url}/#/eventlets/Sensor`);
  await signIn(page, "READER");
  await expect(keys(page)).toHaveText(["a", "b"]);
  await expect(pages(page)).toHaveText([
    "Overview",
    "Network",
    "Instances",
    "Events",
    "Dead letters",
    "Policies",
    "Processes",
    "Sensors",
    "Services",
    "Subscriptions",
    "Versions",
  ]);
  await expect(page.getByRole("main").getByRole("button")).toHaveText(["Search", ""]);
  await link(page, "Dead letters").click();
  await expect(rows(page, "Dead letters")).toHaveCount(1);
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(0);
  await page.goto(`${server.url}/#/editor`);
  await expect(page.getByText("It needs the role admin")).toBeVisible();

  await page.goto(`${server.url}/#/`);
  await button(page, "Sign out").click();
  await signIn(page, "ALERTS");
  await expect(pages(page)).toHaveText(["Events", "Subscriptions"]);
  await expect(rows(page, "Events found").getByRole("rowheader")).toHaveText(["TooWarm"]);

  await button(page, "Sign out").click();
  await signIn(page, "TRUCKS");
  await button(page, "Publish").click();
  await page
    .getByRole("textbox", { name: "Events" })
    .fill("type,time,id,temp\nReading,2026-01-01T00:00:05Z,c,3\n");
  await confirm(page, "Publish");
  await expect(page.getByRole("status")).toContainText("Published 1 event.");
  expect((await server.get("eventlets/Sensor/instances/c")).state.last).toBe(3);
});
