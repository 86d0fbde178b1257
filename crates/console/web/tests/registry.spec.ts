import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { button, confirm, expect, heading, link, reading, region, rows, test } from "./support";

const MARKUP = "<img src=x onerror=alert(1)>";

test("a service is registered, branched, tagged, measured and deleted", async ({ page, machine }) => {
  const remote = createServer((_, reply) => reply.end("{}"))
    .listen(0, "127.0.0.1")
    .unref();
  await once(remote, "listening");
  const endpoint = `http://127.0.0.1:${(remote.address() as AddressInfo).port}/`;
  const [server, dialog] = [await machine.serve(), page.getByRole("dialog")];
  await page.goto(`${server.url}/#/services`);
  await expect(rows(page, "Services")).toContainText([/Sensor.*eventlet/]);

  await button(page, "Register a service").click();
  await dialog.getByLabel("Name", { exact: true }).fill("Porting");
  await dialog.getByLabel("Name of the revision").fill("one");
  await confirm(page, "Register");
  await expect(dialog.getByRole("alert")).toContainText("needs an endpoint");
  await dialog.getByLabel("Endpoint").fill(endpoint);
  await confirm(page, "Register");
  await expect(heading(page)).toHaveText("Porting");
  await expect(region(page, "Quality")).toContainText("Nothing has been measured");

  await button(page, "New revision").click();
  await dialog.getByLabel("Name of the revision").fill("two");
  await dialog.getByLabel("Endpoint").fill(endpoint);
  await dialog.getByLabel("Branch").fill("next");
  await confirm(page, "Publish");
  const graph = page.getByRole("group", { name: "The graph of revisions" });
  await expect(graph.getByRole("link", { name: "two: next, head, latest" })).toHaveAttribute(
    "aria-current",
    "true",
  );
  await expect(graph.locator(".wire")).toHaveCount(1);
  await button(page, "Deactivate").click();
  await expect(graph.getByRole("link", { name: /^two.*inactive/ })).toBeVisible();

  await graph.getByRole("link", { name: /^one/ }).click();
  await button(page, "Add a tag").click();
  await dialog.getByLabel("Tag").fill("stable");
  await confirm(page, "Add");
  await expect(graph.getByRole("link", { name: "one: main, stable" })).toBeVisible();
  await server.call("POST", "invoke?service=Porting&tag=stable", {});
  await expect(page.getByRole("img", { name: "Response time, from 1 measurement" })).toBeVisible();
  await expect(region(page, "Revision")).toContainText("100% up");
  await button(page, "Remove the tag stable").click();
  await expect(region(page, "Revision")).not.toContainText("stable");

  await server.call("PATCH", "registry/services/Porting", { description: MARKUP });
  await expect(region(page, "Revisions")).toContainText(MARKUP);
  await link(page, "History").click();
  await expect(rows(page, "Events found").last()).toContainText("ServicePublishedEvent");
  await page.goBack();
  await button(page, "Delete").click();
  await confirm(page, "Delete");
  await expect(rows(page, "Services")).toContainText([/Sensor/]);
  remote.close();
});

test("a subscription is made, renewed and deleted", async ({ page, machine }) => {
  const [server, dialog] = [await machine.serve(), page.getByRole("dialog")];
  await page.goto(`${server.url}/#/subscriptions`);
  await button(page, "New subscription").click();
  await dialog.getByLabel("Name").fill(MARKUP);
  await dialog.getByRole("textbox", { name: "Filter" }).fill("temp >");
  await dialog.getByLabel("Delivery").selectOption("log");
  await confirm(page, "Subscribe");
  await expect(dialog.getByRole("alert")).toContainText("filter");
  await dialog.getByRole("textbox", { name: "Filter" }).fill("type = 'TooWarm'");
  await confirm(page, "Subscribe");
  const cells = rows(page, "Subscriptions").locator("th, td");
  await expect(cells.first()).toHaveText(MARKUP);
  await server.publish([reading(0, "a", 3), reading(1, "a", 9)]);
  await expect(cells).toContainText([MARKUP, "TooWarm", "log", "active", "1", "0", "never"]);

  await button(page, `Renew ${MARKUP}`).click();
  await dialog.getByLabel("Expires").fill("2h");
  await confirm(page, "Renew");
  await expect(cells.locator("time")).toBeVisible();
  await button(page, `Delete ${MARKUP}`).click();
  await confirm(page, "Delete");
  await expect(page.getByText("No subscriptions")).toBeVisible();

  await button(page, "New subscription").click();
  await dialog.getByRole("textbox", { name: "Filter" }).fill("type = 'Never'");
  await dialog.getByLabel("Delivery").selectOption("webhook");
  await dialog.getByLabel("Receiver's address").fill(`${server.url}/healthz`);
  await confirm(page, "Subscribe");
  await expect(page.getByText("is shown only now")).toContainText("whsec_");
});

test("the history is searched by words and ranked", async ({ page, machine }) => {
  const server = await machine.serve();
  const note = (second: number, text: string) => ({ ...reading(second, "a", 1), type: "Note", text });
  await server.publish([note(0, "Fatal door error"), note(1, "door open"), note(2, "window open")]);
  await page.goto(`${server.url}/#/events/history`);
  await page.getByLabel("Words").fill("door");
  await button(page, "Search").click();
  await expect(rows(page, "Events found")).toHaveText([/door open/, /Fatal/]);
  await page.getByLabel("First by").selectOption("content");
  await button(page, "Search").click();
  await expect(rows(page, "Events found")).toHaveText([/Fatal/, /door open/]);
});
