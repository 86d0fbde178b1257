export default class Patient {
  static filter = "type = 'Vitals'";
  static key = "patient";
  static validity = { timeout: "12h", until: "type = 'Discharged'" };
  static publishes = ["Alert"];

  racing = 0;

  onEvent({ pulse, oxygen }, ctx) {
    this.racing = pulse > 120 ? this.racing + 1 : 0;
    if (this.racing === 3) ctx.publish("Alert", { patient: ctx.key, reason: "racing pulse", pulse });
    if (oxygen < 90) ctx.publish("Alert", { patient: ctx.key, reason: "low oxygen", oxygen });
  }
}
