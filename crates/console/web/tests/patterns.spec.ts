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
  const server = await machine.serve({
    "knowledge/kitchen.ttl": KNOWLEDGE,
    "count.epl": "select count(*) from X",
  });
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
