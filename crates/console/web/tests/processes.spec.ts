import { readFileSync } from "node:fs";
import { resolve } from "node:path";

import AxeBuilder from "@axe-core/playwright";
import type { Page } from "@playwright/test";

import { connect, shape } from "./drawing";
import { START, button, confirm, expect, link, region, rows, test } from "./support";

const ORDERS = Object.fromEntries(
  ["order.bpmn", "monitor.js"].map((name) => [
    name,
    readFileSync(resolve(import.meta.dirname, "../../../../examples/orders/violation", name), "utf8"),
  ]),
);

const tokensAt = (page: Page, id: string) => page.locator(`[data-container-id="${id}"] .tokens`);

test("tokens move on the diagram, and a user task is completed from the list", async ({ page, machine }) => {
  const server = await machine.serve({
    ...ORDERS,
    "order.bpmn": ORDERS["order.bpmn"].replace("Ship goods", "&lt;img src=x&gt;"),
  });
  const order = (orderID: string) => ({
    type: "OrderReceived",
    time: START,
    orderID,
    shipmentID: orderID,
    price: 1,
    quantity: 1,
  });
  await server.publish([
    order("<b>a</b>"),
    order("b"),
    order("c"),
    { type: "PaymentReceived", time: START, orderID: "<b>a</b>" },
  ]);
  await page.goto(`${server.url}/#/processes`);
  await expect(tokensAt(page, "payment")).toHaveText("2");
  await expect(tokensAt(page, "monitor")).toHaveText("1");
  await expect(shape(page, "ship")).toHaveText("<img src=x>");
  await expect(shape(page, "monitor").locator(".waves")).toBeVisible();

  await server.publish({ type: "Reading", time: START, shipmentID: "<b>a</b>", temp: 20 });
  await expect(tokensAt(page, "decide")).toHaveText("1");
  await expect(tokensAt(page, "monitor")).toHaveCount(0);
  await link(page, "<b>a</b>").click();
  await expect(shape(page, "discard")).toHaveClass(/passed/);
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  await button(rows(page, "Open tasks"), "Complete").click();
  await page.getByRole("dialog").getByRole("combobox").selectOption("Yes");
  await confirm(page, "Complete");
  await expect(region(page, "User tasks")).toContainText("None is open");
  expect((await server.get("events?filter=type='Reimbursement'")).events).toHaveLength(1);
});

test("a process with a stream task is drawn, checked, deployed and started", async ({ page, machine }) => {
  const server = await machine.serve({ "monitor.js": ORDERS["monitor.js"] });
  await page.goto(`${server.url}/#/processes`);
  await button(page, "New process").click();
  await page.getByLabel("Name").fill("watch");
  await confirm(page, "Create");
  const start = await shape(page, "start").boundingBox();
  const place = async (entry: string, dx: number, dy: number) => {
    await page.locator(`[data-action="create.${entry}"]`).click();
    await page.mouse.move(start!.x + dx - 5, start!.y + dy);
    await page.mouse.click(start!.x + dx, start!.y + dy);
    await page.keyboard.press("Escape");
    return (await page.getByRole("complementary").locator("code").textContent())!;
  };
  const task = await place("stream-task", 160, 18);
  await page.getByLabel("Eventlet").fill("MonitorShipment");
  await expect(region(page, "Problems")).toContainText("needs an input stream");
  await expect(shape(page, task)).toHaveClass(/wrong/);
  const stream = await place("stream", 160, -110);
  await page.getByLabel("Event type").fill("Reading");
  await page.getByLabel("Key attribute").fill("shipmentID");
  await page.getByLabel("Comes from").selectOption("outside");
  await connect(page, stream, task);
  await connect(page, "start", task);
  await expect(region(page, "Problems")).toContainText("never stops");
  await shape(page, task).click();
  await page.getByLabel("Completion condition").fill("temp < 0");
  await expect(region(page, "Problems")).toContainText("No problems");
  await button(page, "Deploy").click();
  await confirm(page, "Deploy");

  await link(page, "Processes").click();
  await button(page, "Start").click();
  await page.getByLabel("Key").fill("S-1");
  await confirm(page, "Start");
  await expect(tokensAt(page, task)).toHaveText("1");
  await server.publish([20, -1].map((temp) => ({ type: "Reading", time: START, shipmentID: "S-1", temp })));
  await expect(page.getByText("is not running")).toBeVisible();
  expect((await server.get("events?filter=type='ThresholdExceeded'")).events).toHaveLength(1);
});

test("a problem of an element that is not drawn leads to the XML", async ({ page, machine }) => {
  const model = `<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:di="http://www.omg.org/spec/BPMN/20100524/DI"
    xmlns:dc="http://www.omg.org/spec/DD/20100524/DC">
  <process id="Partly">
    <startEvent id="start"/><endEvent id="end"/><sequenceFlow id="flow" sourceRef="start" targetRef="end"/>
    <task id="lost_1" name="Forgotten"/>
  </process>
  <di:BPMNDiagram><di:BPMNPlane bpmnElement="Partly">
    <di:BPMNShape bpmnElement="start"><dc:Bounds x="100" y="100" width="36" height="36"/></di:BPMNShape>
  </di:BPMNPlane></di:BPMNDiagram>
</definitions>`;
  const server = await machine.serve({ "partly.bpmn": model });
  await page.goto(`${server.url}/#/editor?file=partly.bpmn`);
  await expect(shape(page, "start")).toBeVisible();
  await region(page, "Problems").getByRole("button", { name: "partly.bpmn:5" }).first().click();
  await expect(page.locator(".cm-content")).toContainText("Forgotten");
});
