import { toll } from "./lib/tariff.js";

// One vehicle's way through the city. Each zone is charged once, at the time it is first entered.
export default class Trip {
  static filter = "type IN ('Entry', 'Detection', 'Exit')";
  static key = "plate";
  static validity = { until: "type = 'Exit'", timeout: "2h" };
  static publishes = ["Toll"];

  charges = new Map();
  exitSeen = false;

  onInstantiation(ctx) {
    this.category = ctx.lookup("vehicles", ctx.key)?.category ?? "car";
  }

  onEvent({ type, zone }, ctx) {
    if (!this.charges.has(zone)) this.charges.set(zone, toll(zone, this.category, ctx.eventTime));
    this.exitSeen = type === "Exit";
  }

  onRemove(reason, ctx) {
    const cents = [...this.charges.values()].reduce((sum, charge) => sum + charge, 0);
    ctx.publish("Toll", { plate: ctx.key, zones: this.charges, cents, exitSeen: this.exitSeen });
  }
}
