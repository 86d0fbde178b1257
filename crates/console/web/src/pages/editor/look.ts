// Highlighting, in the colours of the page's theme.
import { javascript } from "@codemirror/lang-javascript";
import { SQLDialect } from "@codemirror/lang-sql";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { sparql } from "@codemirror/legacy-modes/mode/sparql";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { turtle } from "@codemirror/legacy-modes/mode/turtle";
import type { Extension } from "@codemirror/state";
import { EditorView, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

import { DPL } from "./dpl";
import { EPL_FUNCTIONS, EPL_KEYWORDS, EPL_WINDOWS } from "./vocabulary";

export const EPL = SQLDialect.define({
  keywords: EPL_KEYWORDS.join(" "),
  builtin: [...EPL_FUNCTIONS, ...EPL_WINDOWS].join(" "),
  types: "string int long double boolean",
  slashComments: true,
  doubleQuotedStrings: true,
  backslashEscapes: true,
  identifierQuotes: "`",
  specialVar: "@",
  operatorChars: "*+-%<>!=&|/#",
});

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.self, tags.special(tags.name), tags.heading], color: "var(--keyword)" },
  { tag: [tags.string, tags.regexp], color: "var(--string)" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom], color: "var(--number)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  {
    tag: [
      tags.definition(tags.className),
      tags.definition(tags.propertyName),
      tags.function(tags.propertyName),
      tags.standard(tags.name),
      tags.typeName,
    ],
    color: "var(--callable)",
  },
]);

function languageOf(file: string): Extension {
  if (/\.(m?[jt]s|json)$/i.test(file)) return javascript({ typescript: /ts$/i.test(file) });
  if (/\.epl$/i.test(file)) return EPL.language;
  if (/\.dpl$/i.test(file)) return DPL;
  if (/\.rq$/i.test(file)) return StreamLanguage.define(sparql);
  if (/\.(ttl|n3)$/i.test(file)) return StreamLanguage.define(turtle);
  return /\.toml$/i.test(file) ? StreamLanguage.define(toml) : [];
}

export const look = (file: string, label: string): Extension => [
  languageOf(file),
  syntaxHighlighting(COLOURS),
  lineNumbers(),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ "aria-label": label }),
];
