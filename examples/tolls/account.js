import { DAILY_CAP_CENTS } from "./lib/tariff.js";

const DAY = 24 * 60 * 60 * 1000;

// Collects a vehicle's tolls, and bills them at midnight.
export default class Account {
  static filter = "type = 'Toll'";
  static key = "plate";
  static publishes = ["Invoice"];

  trips = 0;
  cents = 0;

  onInstantiation(ctx) {
    ctx.setValidity({ at: (Math.floor(ctx.now / DAY) + 1) * DAY });
  }

  onEvent({ cents }) {
    this.trips++;
    this.cents += cents;
  }

  onRemove(reason, ctx) {
    ctx.publish("Invoice", { plate: ctx.key, trips: this.trips, cents: Math.min(this.cents, DAILY_CAP_CENTS) });
  }
}
