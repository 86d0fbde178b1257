// A vehicle reports one temperature. This turns it into a reading for each shipment on board.
export default class Vehicle {
  static filter = "type IN ('VehicleReading', 'Delivered')";
  static key = "vehicleID";
  static validity = { timeout: "1h" };
  static publishes = ["Reading"];

  onInstantiation(ctx) {
    this.onBoard = new Set(ctx.lookup("vehicles", ctx.key)?.shipments.split(" "));
  }

  onEvent(event, ctx) {
    if (event.type === "Delivered") {
      this.onBoard.delete(event.shipmentID);
      return;
    }
    for (const shipmentID of this.onBoard) ctx.publish("Reading", { shipmentID, temp: event.temp });
  }
}
