// The policy language: its colours, and what can come next according to the model.
import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";

import type { Model } from "../../api/policies";

const KEYWORDS = ["POLICY", "IF", "THEN", "AND", "OR", "IS", "NOT"];
const COMMENTS = /(\/\/|#|--).*/g;

export const DPL = StreamLanguage.define({
  token(stream) {
    if (stream.match(/^(\/\/|#|--).*/)) return "comment";
    if (stream.match(/^('[^']*'?|"[^"]*"?)/)) return "string";
    if (stream.match(/^\d[\d.]*/)) return "number";
    if (!stream.match(/^[\p{L}_][\p{L}\p{N}_]*/u)) stream.next();
    const word = stream.current().toUpperCase();
    return [...KEYWORDS, "WITH", "ATTRIBUTE", "OF"].includes(word) ? "keyword" : null;
  },
  languageData: { commentTokens: { line: "//" } },
});

const named = (labels: string[], type: string, detail?: string): Completion[] =>
  [...new Set(labels)].map((label) => ({ label, type, detail }));

/** `before` is the policy's text up to the word that is being typed. */
function choices(before: string, { concepts, relationships, actions }: Model): Completion[] {
  if (/\bthen\b/i.test(before)) return named(actions, "function", "action");
  const words = before.match(/[\p{L}\p{N}_]+/gu) ?? [];
  const conceptNamed = (word = ""): Model["concepts"][number] | undefined =>
    concepts.find(({ name }) => name.toLowerCase() === word.toLowerCase());
  const isAlias = (word: string, index: number): boolean =>
    conceptNamed(words[index - 1]) !== undefined && ![...KEYWORDS, "WITH"].includes(word.toUpperCase());
  const aliases = new Map(
    words.flatMap((word, index) => (isAlias(word, index) ? [[word, conceptNamed(words[index - 1])]] : [])),
  );
  const party = words.map((word) => conceptNamed(word) ?? aliases.get(word)).findLast(Boolean);
  const attributes = party?.attributes.filter(({ kind }) => kind !== "point" && kind !== "area") ?? [];

  const [, compared, quote] = /([\p{L}\p{N}_]+)\s*[!<>=]+\s*('?)$/u.exec(before) ?? [];
  if (compared !== undefined) {
    const values = attributes.find(({ name }) => name === compared)?.values ?? [];
    return values.map((label) => {
      const escaped = label.replaceAll("'", "''");
      return { label, type: "text", apply: quote ? escaped : `'${escaped}'` };
    });
  }
  if (/(\bwith(\s+attributes?)?\s|,)\s*$/i.test(before))
    return attributes.map(({ name, unit }) => ({ label: name, type: "property", detail: unit ?? undefined }));
  if (/\bis(\s+not)?\s+$/i.test(before)) {
    const phrase = ({ name, parameter }: Model["relationships"][number]): string =>
      name.toUpperCase() + (parameter ? ` ${parameter} of` : "");
    return [...named(relationships.map(phrase), "method", "relationship"), ...named(["NOT"], "keyword")];
  }
  return [
    ...named(
      concepts.map(({ name }) => name),
      "class",
      "concept",
    ),
    ...named([...aliases.keys()], "variable", "alias"),
    ...named([...KEYWORDS, "with attribute"], "keyword"),
  ];
}

export const inPolicies =
  (model: () => Model | undefined): CompletionSource =>
  (context) => {
    const { state, pos, explicit } = context;
    const from = context.matchBefore(/[\p{L}\p{N}_]*$/u)?.from ?? pos;
    const [known, line] = [model(), state.sliceDoc(state.doc.lineAt(pos).from, from)];
    if (!known || line.match(COMMENTS) || (from === pos && !explicit && !/[=<>]\s*'$/.test(line)))
      return null;
    const before =
      state
        .sliceDoc(0, from)
        .replace(COMMENTS, "")
        .split(/^\s*(?:if|policy)\b/im)
        .pop() ?? "";
    return { from, options: choices(before, known), validFor: /^[\p{L}\p{N}_]*$/u };
  };
