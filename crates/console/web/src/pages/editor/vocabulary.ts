// What scripts and queries can say. docs/eventlets.md and docs/epl.md are the reference.

const words = (text: string): string[] => text.trim().split(/\s+/);

export const EPL_KEYWORDS = words(`
  select from where group by having order asc desc limit offset output insert into as distinct istream rstream irstream
  join inner left right full outer on unidirectional pattern every until and or not in between like regexp is null true false
  case when then else end exists any some all first last snapshot events create schema inherits context partition
  match_recognize measures define after match skip interval msec sec seconds min minutes hour hours day days`);

export const EPL_FUNCTIONS = words(
  "count sum avg max median stddev avedev prev prior coalesce cast current_timestamp",
);

export const EPL_WINDOWS = words("time length time_batch length_batch unique lastevent keepall groupwin");

/** Each with its snippet, and what it is for. */
export type Entry = [label: string, snippet: string, info: string];

export const MEMBERS: Entry[] = [
  ["onInstantiation", "onInstantiation(ctx) {\n\t${}\n}", "Runs for a new instance, before its first event"],
  ["onEvent", "onEvent(event, ctx) {\n\t${}\n}", "Runs for each event of this key that passes the filter"],
  ["onRow", "onRow(row, ctx) {\n\t${}\n}", "Runs for each row of its queries"],
  ["onTimer", "onTimer(name, ctx) {\n\t${}\n}", "Runs when a timer is due"],
  ["onExpiration", "onExpiration(reason, ctx) {\n\t${}\n}", "Runs when the validity runs out"],
  ["onRemove", "onRemove(reason, ctx) {\n\t${}\n}", "Runs last"],
  ["migrate", "migrate(old) {\n\t${}\n}", "Takes over the state of the version before"],
];

export const DECLARATIONS: Entry[] = [
  ["filter", "filter = \"type = '${Type}'\";", "Which events it takes"],
  ["key", 'key = "${attribute}";', "The attribute that names the instance"],
  ["validity", 'validity = { timeout: "${5m}" };', "When an instance expires: timeout, rate, at or until"],
  ["publishes", 'publishes = ["${Type}"];', "The types that it publishes"],
  ["queries", 'queries = { ${Name}: "${select}" };', "EPL over each instance's events"],
  ["instantiation", 'instantiation = "${explicit}";', "What creates an instance"],
  ["delivery", 'delivery = "${recent}";', "What is kept during a pause: full, recent, change or no"],
  ["recreate", "recreate = false;", "Whether an event creates an instance for a key that had one"],
  ["feedback", "feedback = true;", "Whether it gets the events that it publishes"],
  ["lifecycle", "lifecycle = true;", "Whether each change in an instance's life is published"],
];

export const CONTEXT: Entry[] = [
  ["publish", 'publish("${Type}", { ${} })', "Puts an event on the bus"],
  ["setTimer", 'setTimer("${name}", "${5m}")', "Sets or moves a named timer"],
  ["cancelTimer", 'cancelTimer("${name}")', "Cancels a named timer"],
  ["setValidity", 'setValidity({ timeout: "${5m}" })', "Replaces this instance's validity"],
  ["lookup", 'lookup("${table}", ${key})', "A row of a table, or undefined"],
  ["call", 'call("${service}", ${request})', "The reply of a service; await it"],
  ["complete", "complete()", "Ends the instance when the hook returns"],
  ["pause", "pause()", "Pauses the instance when the hook returns"],
  ["renew", "renew()", "In onExpiration: stays active"],
  ["key", "key", "The instance's key"],
  ["keyText", "keyText", "The key's canonical text"],
  ["now", "now", "The engine's clock, in epoch milliseconds"],
  ["eventTime", "eventTime", "The current event's own time"],
  ["raw", "raw", "The current event's source text"],
  ["params", "params", "What an explicit instantiation passed"],
];
