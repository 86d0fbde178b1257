// The process gives it its stream, and its variables as ctx.params.
export default class MonitorShipment {
  onEvent({ temp }, ctx) {
    if (temp > (ctx.params?.limit ?? 8)) ctx.publish("ThresholdExceeded", { shipmentID: ctx.key, temp });
  }
}
