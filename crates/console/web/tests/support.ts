// Each test gets servers of its own, run by the real binary, and fails if the page logs an error or leaves its server.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

import { type Locator, type Page, test as base, expect } from "@playwright/test";

export { expect };

const BINARY = process.env.EVENTLETS ?? resolve(import.meta.dirname, "../../../../target/debug/eventlets");
export const START = Date.parse("2026-01-01T00:00:00Z");

export const SENSOR = `export default class Sensor {
  static filter = "type = 'Reading'";
  static key = "id";
  static publishes = ["TooWarm", "StillWarm"];

  readings = 0;

  onEvent(event, ctx) {
    if (event.temp === "broken") throw new Error("no temperature");
    this.readings++;
    this.last = event.temp;
    if (event.temp > (ctx.params.limit ?? 8)) {
      ctx.publish("TooWarm", { id: ctx.key, temp: event.temp });
      ctx.setTimer("warm", "5m");
    }
  }

  onTimer(name, ctx) {
    ctx.publish("StillWarm", { id: ctx.key });
  }
}
`;

export const reading = (second: number, id: unknown, temp: unknown) => ({
  type: "Reading",
  time: new Date(START + second * 1000).toISOString(),
  id,
  temp,
});

export class Server {
  headers: Record<string, string> = {};

  constructor(
    readonly url: string,
    readonly process: ChildProcess,
  ) {}

  async call(method: string, path: string, body?: unknown) {
    const response = await fetch(`${this.url}/v1/${path}`, {
      method,
      headers: this.headers,
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return text && JSON.parse(text);
  }

  publish(events: unknown) {
    return this.call("POST", "events", events);
  }

  get(path: string) {
    return this.call("GET", path);
  }
}

export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as { port: number };
  await once(listener.close(), "close");
  return port;
}

export class Machine {
  readonly folder = mkdtempSync(join(tmpdir(), "console-"));
  private children: ChildProcess[] = [];

  /** Waits until its log matches. */
  run(program: string, args: string[], ready: RegExp, env = {}) {
    const child = spawn(program, args, {
      cwd: this.folder,
      env: { ...process.env, TMPDIR: this.folder, ...env },
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.children.push(child);
    return new Promise<Server>((started, failed) => {
      let log = "";
      child.stderr.on("data", (text) => {
        const match = ready.exec((log += text));
        if (match) started(new Server(match[1], child));
      });
      child.on("error", failed).on("exit", () => failed(new Error(log)));
    });
  }

  serve(files: Record<string, string> = { "sensor.js": SENSOR }, options = "", env = {}) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, "app", name)), { recursive: true });
      writeFileSync(join(this.folder, "app", name), text);
    }
    const args = [
      "serve",
      ...(Object.keys(files).length ? ["app"] : []),
      "--clock",
      "event",
      ...options.split(" ").filter(Boolean),
    ];
    if (!options.includes("--listen")) args.push("--listen", "127.0.0.1:0");
    return this.run(BINARY, args, /listening on (\S+)\n/, env);
  }

  demo(vehicles: number) {
    return this.run(
      BINARY,
      ["demo", "--listen", "127.0.0.1:0", "--vehicles", String(vehicles)],
      /Open (\S+)\n/,
    );
  }

  async end() {
    const running = this.children.filter(
      (child) => child.pid && child.exitCode === null && child.signalCode === null,
    );
    await Promise.all(running.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    rmSync(this.folder, { recursive: true });
  }
}

export const test = base.extend<{ machine: Machine }>({
  machine: async ({ page }, use) => {
    const [machine, faults] = [new Machine(), [] as string[]];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on(
      "console",
      (message) =>
        message.type() === "error" &&
        !message.text().startsWith("Failed to load resource") &&
        faults.push(message.text()),
    );
    page.on(
      "request",
      (request) => /^(http:\/\/127\.0\.0\.1:|blob:|data:)/.test(request.url()) || faults.push(request.url()),
    );
    page.on("dialog", (dialog) =>
      dialog.type() === "beforeunload" ? dialog.accept() : faults.push(dialog.message()),
    );
    await use(machine);
    await machine.end();
    expect(faults).toEqual([]);
  },
});

export const button = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true });
export const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true });
export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const rows = (page: Page, table: string) =>
  page.getByRole("table", { name: table }).locator("tbody tr");
export const keys = (page: Page) => rows(page, "Instances found").getByRole("rowheader");
export const heading = (page: Page) => page.getByRole("heading", { level: 1 });
export const confirm = (page: Page, verb: string) => button(page.getByRole("dialog"), verb).click();
