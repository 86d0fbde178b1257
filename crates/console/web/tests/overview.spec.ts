import { readdirSync } from "node:fs";
import { once } from "node:events";

import { SENSOR, button, expect, freePort, heading, link, reading, region, rows, test } from "./support";

const SECRET = { SECRET: "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3" };

test("a newcomer gets from nothing to an instance", async ({ page, machine }) => {
  const { url } = await machine.serve({});
  await page.goto(url);
  await expect(region(page, "How to begin")).toContainText(`curl ${url}/v1/events`);
  await link(page, "Write one in the editor").click();
  await button(page, "Start with an eventlet").click();
  await button(page, "Deploy").click();
  await expect(page.getByRole("dialog")).toContainText("AddsSensor");
  await button(page.getByRole("dialog"), "Deploy").click();
  await link(page, "Events").click();
  await button(page, "Publish").click();
  await page.getByRole("textbox", { name: "Events" }).fill('{"type":"Reading","sensor":"s1","temp":9.5}');
  await button(page.getByRole("dialog"), "Publish").click();
  await expect(rows(page, "Events found").getByRole("rowheader")).toHaveText(["TooWarm", "Reading"]);
  await link(page, "Instances").click();
  await link(page, "s1").click();
  await expect(region(page, "State")).toContainText("readings 1");
});

test("the demo is alive, and leaves nothing behind", async ({ page, machine }) => {
  const demo = await machine.demo(8);
  await page.goto(demo.url);
  await expect(rows(page, "Each eventlet").getByRole("rowheader")).toHaveText([
    "CoolingFailed",
    "Shipment",
    "Vehicle",
  ]);
  await expect(rows(page, "Each eventlet").last().getByRole("cell").nth(1)).toHaveText("8");
  await expect(region(page, "Throughput")).toContainText(/[1-9][\d.]*\/s received/);
  await expect(region(page, "Latency")).toContainText(/\d m?s median/);
  await expect(region(page, "Lag")).toContainText(/\d m?s behind/);
  const inked = (canvas: HTMLCanvasElement) => {
    const { data } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 === 0 && red < 30 && data[at + 1] > 130 && data[at + 3] > 200);
  };
  await expect.poll(() => region(page, "Throughput").locator("canvas").evaluate(inked)).toBe(true);
  await expect(page.getByText(/\d dead letters?\./)).toBeVisible();

  await link(page, "Network").click();
  await expect(
    page.getByRole("link", { name: /^Vehicle: 8 instances; [1-9][\d.]*\/s in · [1-9][\d.]*\/s out/ }),
  ).toBeVisible();
  await expect(page.locator(".link-label", { hasText: /^Reading$/ })).toBeVisible();
  await page.getByRole("link", { name: /^Shipment:/ }).click();
  await expect(heading(page)).toHaveText("Shipment");

  demo.process.kill("SIGINT");
  expect(await once(demo.process, "exit")).toEqual([0, null]);
  expect(readdirSync(machine.folder)).toEqual([]);
});

test("sources and sinks show their health", async ({ page, machine }) => {
  const closed = `127.0.0.1:${await freePort()}`;
  const settings = `[sources.trucks]\nbroker = "mqtt://${closed}"\ntopic = "t"\n[sinks.pager]\nwebhook = "http://${closed}/"\nsecret_env = "SECRET"`;
  const server = await machine.serve({ "sensor.js": SENSOR, "eventlets.toml": settings }, "", SECRET);
  await server.publish(reading(0, "a", 9));
  await page.goto(server.url);
  await expect(rows(page, "Each source and sink")).toHaveText([
    /trucks source.*refused.*disconnected/i,
    /pager sink.*failing/,
  ]);
  await link(page, "Network").click();
  await expect(page.getByRole("link", { name: /^trucks: source, disconnected/ })).toBeVisible();
  await expect(page.getByRole("link", { name: /^pager: sink, failing/ })).toBeVisible();
});

test("a cluster's nodes come and go", async ({ page, machine }) => {
  const port = await freePort();
  await machine.run(
    "nats-server",
    ["-js", "-sd", "nats", "-a", "127.0.0.1", "-p", String(port)],
    /Server is ready/,
  );
  const node = (name: string) =>
    machine.serve(
      undefined,
      `--cluster nats://127.0.0.1:${port} --partitions 4 --data ${name} --node-name ${name}`,
    );
  const [first, second] = [await node("north"), await node("south")];
  await second.publish([..."abcdefgh"].map((id) => reading(0, id, 1)));
  await page.goto(first.url);
  await expect(rows(page, "Each node")).toHaveCount(2);
  await expect(rows(page, "Each node").filter({ hasText: "south" })).toContainText("2 of 4");
  await expect(rows(page, "Each eventlet").getByRole("cell").nth(1)).toHaveText("8");
  second.process.kill("SIGTERM");
  await expect(rows(page, "Each node")).toHaveText([/north.*4 of 4/]);
});

test("it says when the server is gone, and goes on when it is back", async ({ page, machine }) => {
  const options = `--listen 127.0.0.1:${await freePort()}`;
  const server = await machine.serve(undefined, options);
  await page.goto(`${server.url}/#/events`);
  await expect(page.getByText("live", { exact: true })).toBeVisible();
  server.process.kill("SIGKILL");
  await expect(page.getByRole("alert")).toContainText("The server does not answer.");
  await (await machine.serve(undefined, options)).publish(reading(0, "a", 1));
  await expect(rows(page, "Events found")).toHaveCount(1);
  await expect(page.getByRole("alert")).toHaveCount(0);
});
