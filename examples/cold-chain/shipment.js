// Watches one shipment until it is delivered, or its readings stop.
export default class Shipment {
  static filter = "type = 'Reading'";
  static key = "shipmentID";
  static validity = { timeout: "5m", until: "type = 'Delivered'" };
  static publishes = ["TooWarm", "Spoiled", "SensorSilent", "Summary"];

  readings = 0;
  maxTemp = -Infinity;
  isWarm = false;

  onInstantiation(ctx) {
    this.limit = ctx.lookup("shipments", ctx.key)?.limit ?? 8;
  }

  onEvent({ temp }, ctx) {
    this.readings++;
    this.maxTemp = Math.max(this.maxTemp, temp);
    const isWarm = temp > this.limit;
    if (isWarm && !this.isWarm) {
      ctx.publish("TooWarm", { shipmentID: ctx.key, temp, limit: this.limit });
      ctx.setTimer("spoiled", "5m");
    }
    if (!isWarm) ctx.cancelTimer("spoiled");
    this.isWarm = isWarm;
  }

  onTimer(name, ctx) {
    ctx.publish("Spoiled", { shipmentID: ctx.key });
  }

  onExpiration(reason, ctx) {
    if (reason === "timeout") ctx.publish("SensorSilent", { shipmentID: ctx.key });
  }

  onRemove(reason, ctx) {
    ctx.publish("Summary", { shipmentID: ctx.key, reason, readings: this.readings, maxTemp: this.maxTemp });
  }
}
