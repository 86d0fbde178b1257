// What can be set for each element of a pattern.
import type { Editor, Setting } from "../processes/changes";
import { type Part, extensionOf } from "../processes/notation";

/** The names and ids of the inputs, also in groups. */
function inputsIn(scope?: Part): string[] {
  return ((scope?.flowElements ?? []) as Part[]).flatMap((part) =>
    part.$instanceOf("bpmn:CatchEvent") ? [part.name, part.id].flatMap((name) => name || []) : inputsIn(part),
  );
}

export function ofPattern(editor: Editor, part: Part): Setting[] {
  const ours = (type: string, member: string, label: string, hint?: string): Setting =>
    editor.extension(part, `ev:${type}`, member, label, hint);
  switch (part.$type) {
    case "bpmn:Process":
      return [
        ours("Pattern", "key", "Key attribute", "All events of a match have the same"),
        ours("Pattern", "within", "Within", "How long a match can take, such as 7d"),
        {
          ...ours("Pattern", "consume", "An event counts"),
          choices: [
            ["", "for one match"],
            ["false", "for any number"],
          ],
        },
      ];
    case "bpmn:IntermediateCatchEvent":
    case "bpmn:StartEvent": {
      const [type, sensors] = [ours("Input", "type", "Event type"), ours("Input", "sensor", "Sensors")];
      const attributesOf = {
        type: type.value || (part.name ?? ""),
        sensors: sensors.value,
        inputs: inputsIn(part.$parent),
      };
      return [
        sensors.value ? sensors : type,
        { ...ours("Input", "filter", "Filter"), attributesOf },
        ours("Input", "key", "Key attribute", "If it is not that of the pattern"),
      ];
    }
    case "bpmn:SubProcess":
      return [
        ours("Group", "times", "Times", "How often it must happen"),
        ours("Group", "within", "Within", "Such as 7d"),
      ];
    case "bpmn:EndEvent":
      return [
        ours("Output", "type", "Event type", "By default, its name"),
        ours("Output", "attributes", "Attributes", "Such as room, temp = fridge.value"),
      ];
    case "bpmn:SequenceFlow": {
      const inhibits = extensionOf(part, "ev:Inhibition") !== undefined;
      const kind: Setting = {
        label: "What it starts at",
        value: inhibits ? "ev:Inhibition" : "",
        choices: [
          ["", "must come first"],
          ["ev:Inhibition", "must not happen"],
        ],
        set: (type) => editor.replace(part, ["ev:Inhibition", "ev:Gap"], type || undefined),
      };
      return inhibits
        ? [kind, ours("Inhibition", "within", "For how long", "Such as 5m. It is needed before the output")]
        : [
            kind,
            ours("Gap", "atLeast", "At least", "The time between, such as 1m"),
            ours("Gap", "atMost", "At most"),
          ];
    }
    default:
      return [];
  }
}
