export default class ReportViolations {
  count = 0;

  onEvent(event, ctx) {
    if (++this.count === 2) ctx.publish("RepeatedViolation", { shipmentID: ctx.key });
  }

  onRemove(reason, ctx) {
    ctx.publish("ViolationReport", { shipmentID: ctx.key, count: this.count });
  }
}
