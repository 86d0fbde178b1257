/** @import { Context, Event } from "eventlets" */

export default class Shipment {
  static filter = "type = 'Reading'";
  static key = "id"; // one instance for each id
  static validity = { timeout: "10m", until: "type = 'Delivered'" };
  static publishes = ["TooWarm", "Done"];

  // The fields are the instance's state.
  readings = 0;

  /** @param {Event} event @param {Context} ctx */
  onEvent(event, ctx) {
    this.readings++;
    const limit = ctx.lookup("shipments", ctx.key)?.limit ?? 8;
    if (event.temp > limit) ctx.publish("TooWarm", { id: ctx.key, temp: event.temp, limit });
  }

  /** @param {string} reason @param {Context} ctx */
  onExpiration(reason, ctx) {
    ctx.publish("Done", { id: ctx.key, readings: this.readings, delivered: reason === "until" });
  }
}
