import Count from "./count.js";

// The same, but an id's count is published and dropped after two minutes without an event.
export default class CountWithTimeout extends Count {
  static validity = { timeout: "120s" };
}
