import AxeBuilder from "@axe-core/playwright";

import { connect, shape } from "./drawing";
import { START, button, confirm, expect, link, region, rows, test } from "./support";

const KNOWLEDGE = `@prefix sosa: <http://www.w3.org/ns/sosa/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
  <f1> rdfs:label "<b>Fridge</b>" ; sosa:observes [ a <AirTemperature> ] ; sosa:isHostedBy <kitchen> .
  <d1> rdfs:label "Door" ; sosa:observes <opening> ; sosa:isHostedBy <kitchen> .
  <AirTemperature> rdfs:subClassOf <Temperature> .`;

test("sensors are found and dragged into a pattern, which is tried on the history and deployed", async ({
  page,
  machine,
}) => {
  const server = await machine.serve({ "knowledge/kitchen.ttl": KNOWLEDGE });
  const readings = (time: number) =>
    [
      { sensor: "f1", value: 9 },
      { sensor: "f1", value: 3 },
      { sensor: "d1", value: 1 },
      { sensor: "f1", value: 12 },
    ].map((event) => ({ ...event, time }));
  await server.publish(readings(START));
  await page.goto(`${server.url}/#/sensors`);
  await expect(rows(page, "Sensors")).toHaveCount(2);
  await page.getByLabel("Observes").fill("temperature");
  await expect(rows(page, "Sensors")).toHaveText([/^<b>Fridge<\/b>AirTemperaturekitchen/]);
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  await button(page, "New pattern").click();
  await page.getByLabel("Name").fill("TooWarm");
  await confirm(page, "Create");

  const output = (await shape(page, "output").boundingBox())!;
  const drag = async (name: string, dx: number, dy: number) => {
    await region(page, "Sensors").getByRole("button", { name }).hover();
    await page.mouse.down();
    await page.mouse.move(output.x + dx, output.y + dy, { steps: 10 });
    await page.mouse.up();
    await expect(page.getByLabel("Name", { exact: true })).toHaveValue(new RegExp(name));
    return (await page.getByRole("complementary").locator("code").textContent())!;
  };
  const fridge = await drag("Fridge", -130, 18);
  await page.getByLabel("Attribute", { exact: true }).fill("value");
  await page.getByLabel("Test").selectOption("is more than");
  await page.getByLabel("Value", { exact: true }).fill("8");
  await button(page, "Add to the filter").click();
  await expect(page.getByLabel("Filter")).toHaveValue("value > 8");
  await expect(shape(page, fridge)).toHaveClass(/wrong/);
  await connect(page, fridge, "output");
  await expect(region(page, "Query")).toContainText(/STREAM <f1> \[NOW\].*_value > 8/s);

  await connect(page, await drag("Door", -260, 18), fridge);
  await page.getByLabel("What it starts at").selectOption("must not happen");
  await page.getByLabel("For how long").fill("1m");
  await expect(page.locator(".inhibition")).toHaveCount(1);
  await expect(region(page, "Query")).toContainText("FILTER NOT EXISTS");
  await expect(region(page, "Problems")).toContainText("No problems");
  expect((await new AxeBuilder({ page }).exclude(".djs-palette").analyze()).violations).toEqual([]);

  await button(page, "Dry run").click();
  await expect(rows(page, "Outputs that differ")).toHaveText([/added.*TooWarm/]);
  await button(page, "Deploy").click();
  await confirm(page, "Deploy");
  await link(page, "Sensors").click();
  await expect(rows(page, "Sensors")).toHaveText([/TooWarm/, /TooWarm/]);
  await server.publish(readings(START + 1000));
  expect((await server.get("events?filter=type='TooWarm'")).events).toHaveLength(1);
});

const EITHER = `<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:ev="urn:eventlets:bpmn">
  <process id="P">
    <extensionElements><ev:pattern within="1h"/></extensionElements>
    <subProcess id="often">
      <extensionElements><ev:group times="2"/></extensionElements>
      <intermediateCatchEvent id="a" name="Front door"/>
    </subProcess>
    <intermediateCatchEvent id="b" name="B"/>
    <exclusiveGateway id="join"/>
    <endEvent id="end" name="Found"/>
    <sequenceFlow id="f1" sourceRef="often" targetRef="join"/>
    <sequenceFlow id="f2" sourceRef="b" targetRef="join"/>
    <sequenceFlow id="f3" sourceRef="join" targetRef="end"/>
  </process>
</definitions>`;

test("a deployed pattern is changed by wrench, form and pad", async ({ page, machine }) => {
  const server = await machine.serve({ "p.bpmn": EITHER });
  await page.goto(`${server.url}/#/editor`);
  await expect(region(page, "Query")).toContainText("UNION");
  await shape(page, "join").click();
  await page.locator('[data-action="replace"]').click();
  await page.locator(".djs-popup").getByText("Parallel gateway").click();
  await expect(region(page, "Query")).toContainText(/^(?!.*UNION)REGISTER/s);

  await expect(page.locator(".repetition")).toHaveText("2 ×");
  await shape(page, "often").click({ position: { x: 25, y: 15 } });
  await page.getByLabel("Within").fill("5m");
  await expect(page.locator(".repetition")).toHaveText("2 × within 5m");

  await shape(page, "b").click();
  await page.getByLabel("Attribute", { exact: true }).fill("temp");
  await page.getByLabel("Test").selectOption("is more than");
  await page.getByLabel("Value", { exact: true }).fill("8,5");
  await button(page, "Add to the filter").click();
  await expect(page.getByRole("alert")).toContainText("such as 8.5");
  await page.getByLabel("Value", { exact: true }).fill("front door.temp");
  await button(page, "Add to the filter").click();
  await expect(page.getByLabel("Filter")).toHaveValue("temp > `Front door`.temp");
  await expect(region(page, "Query")).toContainText("?b_temp > ?a_temp");
  await button(page, "Deploy").click();
  await expect(page.getByRole("dialog")).toContainText("What those alone match is not published");
  await confirm(page, "Deploy");

  await shape(page, "b").click();
  await expect(page.locator('[data-action="append.append-task"]')).toHaveCount(0);
  await page.getByTitle("Append input event").click();
  const added = (await page.getByRole("complementary").locator("code").textContent())!;
  await expect(region(page, "Problems")).toContainText(`${added} does not say which events it takes`);
  await shape(page, "end").click();
  await region(page, "Problems").getByRole("button").click();
  await expect(page.getByRole("complementary").locator("code")).toHaveText(added);
});
