// What can be set for each kind of element, and where in the model that goes.
import type BpmnFactory from "bpmn-js/lib/features/modeling/BpmnFactory";
import type Modeling from "bpmn-js/lib/features/modeling/Modeling";
import type { Element } from "bpmn-js/lib/model/Types";
import type Modeler from "bpmn-js/lib/Modeler";

import { type Part, extensionOf, partOf } from "./notation";

export interface Setting {
  label: string;
  hint?: string;
  value: string;
  choices?: [string, string][];
  isLong?: boolean;
  set: (text: string) => void;
}

const textOf = (value: unknown): string => (typeof value === "string" ? value : value === true ? "true" : "");

/** Each change is one that can be undone. */
class Editor {
  constructor(
    private readonly modeler: Modeler,
    private readonly element: Element,
  ) {}

  update(part: Part, members: Record<string, unknown>): void {
    this.modeler.get<Modeling>("modeling").updateModdleProperties(this.element, part, members);
  }

  private create(type: string, $parent: Part, members = {}): Part {
    return Object.assign(this.modeler.get<BpmnFactory>("bpmnFactory").create(type, members) as Part, {
      $parent,
    });
  }

  extension(owner: Part, type: string, member: string, label: string, hint?: string): Setting {
    const set = (text: string): void => {
      const [known, value] = [extensionOf(owner, type), text || undefined];
      if (known) return this.update(known, { [member]: value });
      const list = this.create("bpmn:ExtensionElements", owner);
      list.values = [
        ...(owner.extensionElements?.values ?? []),
        this.create(type, list, { [member]: value }),
      ];
      this.update(owner, { extensionElements: list });
    };
    return { label, hint, value: textOf(extensionOf(owner, type)?.[member]), set };
  }

  expression(owner: Part, member: string, label: string, hint?: string): Setting {
    const set = (body: string): void =>
      this.update(owner, {
        [member]: body ? this.create("bpmn:FormalExpression", owner, { body }) : undefined,
      });
    return { label, hint, value: textOf((owner[member] as Part | undefined)?.body), set };
  }

  /** Elements that name the same message, signal or error share it. */
  reference(owner: Part, kind: string, label: string, hint?: string): Setting {
    const [member, naming] = [
      `${kind.toLowerCase()}Ref`,
      ["Error", "Escalation"].includes(kind) ? `${kind.toLowerCase()}Code` : "name",
    ];
    const set = (text: string): void => {
      const definitions = this.modeler.getDefinitions() as Part & { rootElements: Part[] };
      let shared = definitions.rootElements.find(
        (root) => root.$type === `bpmn:${kind}` && root[naming] === text,
      );
      if (text && !shared) {
        shared = this.create(`bpmn:${kind}`, definitions, { name: text, [naming]: text });
        this.update(definitions, { rootElements: [...definitions.rootElements, shared] });
      }
      this.update(owner, { [member]: shared });
    };
    return { label, hint, value: textOf((owner[member] as Part | undefined)?.[naming]), set };
  }
}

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
    ...ofKind(new Editor(modeler, element), part),
  ];
}
