// The test case of Appel's dissertation (7.1.1): count each id's events that cross a threshold.
export default class Count {
  static key = "id";
  static publishes = ["Count"];

  count = 0;

  onEvent({ type, value }) {
    if ((type === "TypeA" && value > 0.5) || (type === "TypeB" && value < 0.5)) this.count++;
  }

  onRemove(reason, ctx) {
    ctx.publish("Count", { id: ctx.key, count: this.count });
  }
}
