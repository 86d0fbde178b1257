// A vehicle reports one temperature. This turns it into a reading for each shipment on board.
export default class Vehicle {
  static filter = "type IN ('VehicleReading', 'Loaded', 'Delivered')";
  static key = "vehicleID";
  static validity = { timeout: "1h" };
  static publishes = ["Reading"];

  onInstantiation(ctx) {
    this.onBoard = new Set(ctx.lookup("vehicles", ctx.key)?.shipments.split(" "));
  }

  onEvent(event, ctx) {
    if (event.type === "Loaded") this.onBoard.add(event.shipmentID);
    else if (event.type === "Delivered") this.onBoard.delete(event.shipmentID);
    else for (const shipmentID of this.onBoard) ctx.publish("Reading", { shipmentID, temp: event.temp });
  }
}
