// What can be set for each kind of element, and where in the model that goes.
import type Modeling from "bpmn-js/lib/features/modeling/Modeling";
import type { Element } from "bpmn-js/lib/model/Types";
import type Modeler from "bpmn-js/lib/Modeler";

import { ofPattern } from "../patterns/settings";
import { Editor, type Setting, textOf } from "./changes";
import { type Part, extensionOf, isPattern, partOf } from "./notation";

function ofEvent(editor: Editor, definition: Part): Setting[] {
  const kind = /^bpmn:(\w+)EventDefinition$/.exec(definition.$type)?.[1] ?? "";
  if (kind === "Conditional")
    return [editor.expression(definition, "condition", "Condition", "Such as temp > 8")];
  if (kind === "Timer")
    return [
      editor.expression(definition, "timeDuration", "After", "Such as PT10M"),
      editor.expression(definition, "timeDate", "Or at", "Such as 2026-01-31T12:00:00Z"),
      editor.expression(definition, "timeCycle", "Or in a cycle", "Such as R3/PT1H"),
    ];
  if (kind === "Message") return [editor.reference(definition, kind, kind, "The type of its event")];
  return ["Signal", "Error", "Escalation"].includes(kind) ? [editor.reference(definition, kind, kind)] : [];
}

function ofKind(editor: Editor, part: Part): Setting[] {
  const ours =
    (type: string) =>
    (member: string, label: string, hint?: string): Setting =>
      editor.extension(part, type, member, label, hint);
  const [task, stream, call] = [ours("ev:StreamTask"), ours("ev:Stream"), ours("ev:Call")];
  if (extensionOf(part, "ev:StreamTask"))
    return [
      task("eventlet", "Eventlet", "The one that gets the stream"),
      {
        ...task("start", "Starts"),
        choices: [
          ["", "when the token comes"],
          ["implicit", "when events come"],
        ],
      },
      task("subStreamId", "Key of the stream", "A variable. By default, the instance's key"),
      task("completionCondition", "Completion condition", "Such as location = destination"),
      task("timeout", "Timeout", "It completes after so long without an event"),
    ];
  if (extensionOf(part, "ev:Stream"))
    return [
      stream("type", "Event type"),
      stream("filter", "Filter"),
      stream("key", "Key attribute", "By default, that of the process"),
      {
        ...stream("external", "Comes from"),
        choices: [
          ["", "within the app"],
          ["true", "outside"],
        ],
      },
    ];
  switch (part.$type) {
    case "bpmn:Process":
      return [ours("ev:Process")("key", "Key attribute", "It says which instance an event is for")];
    case "bpmn:Participant":
      return part.processRef ? ofKind(editor, part.processRef as Part) : [];
    case "bpmn:ServiceTask":
    case "bpmn:BusinessRuleTask":
      return [
        call("service", "Service", "From eventlets.toml"),
        call("attributes", "Variables to send", "By default, all"),
        call("result", "Variable for the reply"),
      ];
    case "bpmn:UserTask":
      return [ours("ev:Form")("fields", "Fields", "Such as approved: boolean, comment: text")];
    case "bpmn:ScriptTask": {
      const set = (script: string): void => editor.update(part, { script, scriptFormat: "javascript" });
      return [
        {
          label: "Script",
          hint: "JavaScript. The variables are in data",
          value: textOf(part.script),
          isLong: true,
          set,
        },
      ];
    }
    case "bpmn:SendTask":
    case "bpmn:ReceiveTask":
      return [editor.reference(part, "Message", "Message", "The type of its event")];
    case "bpmn:SequenceFlow":
      return [editor.expression(part, "conditionExpression", "Condition", "Such as total > 100")];
    default:
      return (part.eventDefinitions ?? []).flatMap((definition) => ofEvent(editor, definition));
  }
}

export function settingsOf(modeler: Modeler, element: Element): Setting[] {
  const [part, modeling] = [partOf(element), modeler.get<Modeling>("modeling")];
  const name: Setting = {
    label: "Name",
    value: part.name ?? "",
    set: (name) => modeling.updateProperties(element, { name }),
  };
  return [
    ...(part.$instanceOf("bpmn:Artifact") ? [] : [name]),
    ...(isPattern(part) ? ofPattern : ofKind)(new Editor(modeler, element), part),
  ];
}
