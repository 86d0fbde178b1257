// The caller gives it its stream.
export default class MonitorShipment {
  warmest = null;

  onEvent({ temp }, ctx) {
    this.warmest = Math.max(this.warmest ?? temp, temp);
    if (temp > 8) ctx.publish("ThresholdExceeded", { shipmentID: ctx.key, temp });
  }

  onRemove(reason, ctx) {
    ctx.publish("Summary", { shipmentID: ctx.key, warmest: this.warmest });
  }
}
