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

const POLICY = `// For example: IF person A with attribute status = 'guest' IS INSIDE room THEN sound alarm
// Ctrl-Space shows what can come next.
IF `;

/** What a new file starts with. */
export function template(path: string): string {
  const [, stem = "", extension] = /^([^/]*)\.(\w+)$/.exec(path) ?? [];
  const words = stem.split(/[^\p{L}\p{N}]+/u).map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  const name = words.join("").replace(/^(?!\p{L})/u, "Eventlet");
  if (extension === "dpl") return POLICY;
  if (extension === "bpmn") return process(name);
  if (extension === "epl") return query(name);
  return extension === "js" || extension === "mjs" ? script(name) : "";
}
