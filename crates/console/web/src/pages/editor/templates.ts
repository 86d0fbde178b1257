const script = (name: string): string => `export default class ${name} {
  static filter = "type = 'Reading'";
  static key = "sensor";
  static publishes = ["TooWarm"];

  readings = 0;

  onEvent(event, ctx) {
    this.readings++;
    if (event.temp > 8) ctx.publish("TooWarm", { sensor: ctx.key, temp: event.temp });
  }
}
`;

const TYPES = 'import type { Context, Event } from "eventlets";\n\n';

const query = (name: string): string => `@name('${name}')
select sensor, avg(temp) as averageTemp
from Reading#time(5 min)
group by sensor;
`;

const process = (name: string): string => `<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" targetNamespace="urn:eventlets:models">
  <process id="${name.replace(/[^\w]/g, "_")}" isExecutable="true">
    <startEvent id="start"/>
  </process>
</definitions>
`;

const SPARQL = `SELECT ?sensor (AVG(?temp) AS ?averageTemp)
WHERE {
  STREAM <Reading> [RANGE 5m TUMBLING] { ?reading attr:sensor ?sensor ; attr:temp ?temp }
}
GROUP BY ?sensor
`;

const TURTLE = `@prefix ev: <urn:eventlets:rdf:> .
@prefix sosa: <http://www.w3.org/ns/sosa/> .

# Its events are those with "sensor": "fridge1".
<fridge1> sosa:observes <temperature> ; ev:locatedIn <kitchen> .
`;

/** It has only its output. */
export const pattern = (path: string): string =>
  process(nameOf(path))
    .replace(" targetNamespace", ' xmlns:ev="urn:eventlets:bpmn"$&')
    .replace(
      '<startEvent id="start"/>',
      `<extensionElements><ev:pattern within="1h"/></extensionElements>
    <endEvent id="output" name="${nameOf(path)}"/>`,
    );

const POLICY = `// For example: IF person A with attribute status = 'guest' IS INSIDE room THEN sound alarm
// Ctrl-Space shows what can come next.
IF `;

function nameOf(path: string): string {
  const words = path.replace(/\.\w+$/, "").split(/[^\p{L}\p{N}]+/u);
  const capitalised = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  return capitalised.join("").replace(/^(?!\p{L})/u, "Eventlet");
}

/** What a new file starts with. */
export function template(path: string): string {
  const [name, extension] = [nameOf(path), /^[^/]*\.(\w+)$/.exec(path)?.[1]];
  if (path.endsWith(".ttl")) return TURTLE;
  if (extension === "rq") return SPARQL;
  if (extension === "dpl") return POLICY;
  if (extension === "bpmn") return process(name);
  if (extension === "epl") return query(name);
  if (path.endsWith(".d.ts")) return "";
  if (extension === "ts") return TYPES + script(name).replace("(event, ctx)", "(event: Event, ctx: Context)");
  return extension === "js" || extension === "mjs" ? script(name) : "";
}
