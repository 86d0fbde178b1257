import type { Context, Eventlet, ExpirationReason } from "eventlets";

interface Reading {
  temp: number;
}

export default class Shipment implements Eventlet<Reading> {
  static filter = "type = 'Reading'";
  static key = "id"; // one instance for each id
  static validity = { timeout: "10m", until: "type = 'Delivered'" };
  static publishes = ["TooWarm", "Done"];

  // The fields are the instance's state.
  readings = 0;

  onEvent(event: Reading, ctx: Context): void {
    this.readings++;
    const limit = ctx.lookup<{ limit: number }>("shipments", ctx.key)?.limit ?? 8;
    if (event.temp > limit) ctx.publish("TooWarm", { id: ctx.key, temp: event.temp, limit });
  }

  onExpiration(reason: ExpirationReason, ctx: Context): void {
    ctx.publish("Done", { id: ctx.key, readings: this.readings, delivered: reason === "until" });
  }
}
