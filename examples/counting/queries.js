// The same test case with queries of the instance's own: "Eventlet-Esper" in the dissertation (7.1.1).
export default class Counter {
  static filter = "type = 'TypeA' OR type = 'TypeB'";
  static key = "id";
  static publishes = ["Count"];
  static queries = {
    High: "select count(*) as n from TypeA where value > 0.5 output all every 10 seconds",
    Low: "select count(*) as n from TypeB where value < 0.5 output all every 10 seconds",
  };

  onRow(row, ctx) {
    ctx.publish("Count", { id: ctx.key, query: row.type, count: row.n });
  }
}
