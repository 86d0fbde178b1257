import {
  type Completion,
  type CompletionContext,
  type CompletionResult,
  type CompletionSource,
  snippetCompletion,
} from "@codemirror/autocomplete";
import { javascriptLanguage } from "@codemirror/lang-javascript";
import { syntaxTree } from "@codemirror/language";
import type { Extension } from "@codemirror/state";

import type { Model } from "../../api/policies";
import { DPL, inPolicies } from "./dpl";
import { EPL } from "./look";
import {
  CONTEXT,
  DECLARATIONS,
  EPL_FUNCTIONS,
  EPL_KEYWORDS,
  EPL_WINDOWS,
  type Entry,
  MEMBERS,
} from "./vocabulary";

/** The names that this server has seen. */
export interface Known {
  types: string[];
  attributes: string[];
  tables: string[];
  model?: Model;
}

const snippets = (entries: Entry[], type: string): Completion[] =>
  entries.map(([label, snippet, info]) =>
    snippetCompletion(snippet, { label, info, type: label === snippet ? "property" : type, boost: 10 }),
  );

const named = (labels: Iterable<string>, type: string, detail?: string): Completion[] =>
  [...new Set(labels)].map((label) => ({ label, type, detail }));

const identifiers = (names: string[]): string[] =>
  names.filter((name) => /^[\p{L}_$][\p{L}\p{N}_$]*$/u.test(name));

/** `choose` is told the text of the line before the word, and the kinds of syntax around it. */
function source(
  choose: (before: string, around: string[], context: CompletionContext) => Completion[] | undefined,
): CompletionSource {
  return (context): CompletionResult | null => {
    const { state, pos, explicit } = context;
    const from = context.matchBefore(/[\w$]*/)?.from ?? pos;
    const before = state.sliceDoc(state.doc.lineAt(pos).from, from);
    const around: string[] = [];
    for (
      let node: ReturnType<typeof syntaxTree>["topNode"] | null = syntaxTree(state).resolveInner(pos, -1);
      node;
      node = node.parent
    )
      around.push(node.name);
    if (around[0]?.endsWith("Comment") || (from === pos && !explicit && !/[.#]$/.test(before))) return null;
    const options = choose(before, around, context);
    return options ? { from, options, validFor: /^[\w$]*$/ } : null;
  };
}

const inScripts = (known: () => Known): CompletionSource =>
  source((before, around, { state, pos }) => {
    const { types, attributes, tables } = known();
    if (around[0] === "String") {
      if (/lookup\(.$/.test(before)) return named(tables, "class", "table");
      if (/(publish\(.|')$/.test(before)) return named(types, "class", "event type");
      return /\bstatic (filter|key|validity)\b/.test(before)
        ? named(attributes, "property", "attribute")
        : undefined;
    }
    if (/\bctx\??\.$/.test(before)) return snippets(CONTEXT, "method");
    if (/\b(e|event|row)\??\.$/.test(before)) return named(identifiers(attributes), "property", "attribute");
    if (/\bthis\.$/.test(before)) {
      const uses = [...state.doc.toString().matchAll(/\bthis\.([\w$]+)|^ {2}([\w$]+) =/gm)].filter(
        ({ index, 0: text }) => index + text.length !== pos,
      );
      return named(
        uses.map(([, used, declared]) => used ?? declared ?? ""),
        "property",
        "state",
      );
    }
    if (around.find((kind) => kind === "Block" || kind === "ClassBody") !== "ClassBody") return undefined;
    if (/\bstatic\s+$/.test(before)) return snippets(DECLARATIONS, "property");
    return /^\s*(async\s+)?$/.test(before) ? snippets(MEMBERS, "method") : undefined;
  });

const inQueries = (known: () => Known): CompletionSource =>
  source((before, around) => {
    const { types, attributes, tables } = known();
    if (around[0] === "String") return undefined;
    if (/(#|\.win:|\.std:)$/.test(before)) return named(EPL_WINDOWS, "function", "window");
    const streams = [...named(identifiers(types), "class", "event type"), ...named(tables, "class", "table")];
    if (/\b(from|join)\s+$/i.test(before)) return [...streams, ...named(["pattern"], "keyword")];
    const properties = named(identifiers(attributes), "property", "attribute");
    return before.endsWith(".")
      ? properties
      : [...properties, ...streams, ...named(EPL_FUNCTIONS, "function"), ...named(EPL_KEYWORDS, "keyword")];
  });

export const completion = (known: () => Known): Extension => [
  javascriptLanguage.data.of({ autocomplete: inScripts(known) }),
  EPL.language.data.of({ autocomplete: inQueries(known) }),
  DPL.data.of({ autocomplete: inPolicies(() => known().model) }),
];
