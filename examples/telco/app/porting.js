// TELCO1 has a new customer's number moved over by TELCO2, through a revision that is quick enough.
const PORTING = { service: "NumberPorting", operation: "port", where: "QoS.ResponseTime < 350", strategy: "sticky" };

export default class Porting {
  static filter = "type = 'PortingOrdered'";
  static key = "number";
  static publishes = ["Ported"];

  async onEvent(order, ctx) {
    const { platform } = await ctx.call(PORTING, { number: ctx.key, carrier: "TELCO1" });
    ctx.publish("Ported", { number: ctx.key, platform });
    ctx.complete();
  }
}
