// Changes to the model, by way of settings.
import type BpmnFactory from "bpmn-js/lib/features/modeling/BpmnFactory";
import type Modeling from "bpmn-js/lib/features/modeling/Modeling";
import type { Element } from "bpmn-js/lib/model/Types";
import type Modeler from "bpmn-js/lib/Modeler";

import { type Part, extensionOf } from "./notation";

export interface Setting {
  label: string;
  hint?: string;
  value: string;
  choices?: [string, string][];
  isLong?: boolean;
  /** For a filter: the attributes that its form offers, and the inputs with which it can compare. */
  attributesOf?: { type: string; sensors: string; inputs: string[] };
  set: (text: string) => void;
}

export const textOf = (value: unknown): string =>
  typeof value === "string" ? value : value === true ? "true" : "";

/** Each change is one that can be undone. */
export class Editor {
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

  /** Takes our extensions of some types away, and adds one of another. */
  replace(owner: Part, types: string[], type?: string, members = {}): void {
    const list = this.create("bpmn:ExtensionElements", owner);
    const others = (owner.extensionElements?.values ?? []).filter(({ $type }) => !types.includes($type));
    list.values = type === undefined ? others : [...others, this.create(type, list, members)];
    this.update(owner, { extensionElements: list });
  }

  extension(owner: Part, type: string, member: string, label: string, hint?: string): Setting {
    const set = (text: string): void => {
      const [known, members] = [extensionOf(owner, type), { [member]: text || undefined }];
      return known ? this.update(known, members) : this.replace(owner, [], type, members);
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
