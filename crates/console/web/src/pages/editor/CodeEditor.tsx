import { autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, indentOnInput } from "@codemirror/language";
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
import { EditorState, type Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap } from "@codemirror/view";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Finding, Findings } from "../../api/types";
import { withNewlines } from "../../state/draft";
import { type Known, completion } from "./completion";
import { look } from "./look";

export interface Spot {
  line: number;
  column?: number;
}

interface Props {
  file: string;
  text: string;
  /** Absent while the text has yet to be checked. */
  findings?: Findings;
  known: Known;
  /** The cursor goes there whenever this is a new object. */
  spot?: Spot;
  change: (text: string) => void;
}

/** The server counts characters, and the editor UTF-16 units. */
function offsetOf(document: Text, { line, column = 1 }: Spot): number {
  const { from, text } = document.line(Math.max(1, Math.min(line || 1, document.lines)));
  return from + [...text].slice(0, column - 1).join("").length;
}

function marks(state: EditorState, file: string, { errors, warnings }: Findings): Diagnostic[] {
  const mark =
    (severity: Diagnostic["severity"]) =>
    ({ file: its, line, column, message }: Finding): Diagnostic[] => {
      if (its !== file || line === undefined) return [];
      const from = offsetOf(state.doc, { line, column });
      return [
        {
          from,
          to: Math.max(state.wordAt(from)?.to ?? 0, Math.min(from + 1, state.doc.lineAt(from).to)),
          severity,
          message,
        },
      ];
    };
  return [...errors.flatMap(mark("error")), ...warnings.flatMap(mark("warning"))];
}

export function CodeEditor(props: Props): VNode {
  const { file, text, findings, spot } = props;
  const [box, view, latest] = [useRef<HTMLDivElement>(null), useRef<EditorView | null>(null), useRef(props)];
  // Each file keeps its cursor, and what can be undone.
  const states = useRef(new Map<string, EditorState>());
  latest.current = props;

  useLayoutEffect(() => {
    const extensions = [
      look(file, `Code of ${file}`),
      completion(() => latest.current.known),
      [history(), autocompletion(), closeBrackets(), bracketMatching(), indentOnInput(), lintGutter()],
      [highlightActiveLine(), highlightSelectionMatches(), highlightSpecialChars()],
      // Tab is left to move the focus.
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged && state.doc.toString() !== withNewlines(latest.current.text))
          latest.current.change(state.doc.toString());
      }),
    ];
    const kept = states.current;
    const state = kept.get(file) ?? EditorState.create({ doc: latest.current.text, extensions });
    const editor = (view.current = new EditorView({ state, parent: box.current ?? undefined }));
    return () => {
      kept.set(file, editor.state);
      editor.destroy();
    };
  }, [box, view, latest, file]);

  useLayoutEffect(() => {
    const { doc } = view.current?.state ?? {};
    if (doc && doc.toString() !== withNewlines(text))
      view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: text } });
  }, [view, file, text]);

  useLayoutEffect(() => {
    if (findings)
      view.current?.dispatch(setDiagnostics(view.current.state, marks(view.current.state, file, findings)));
  }, [view, file, findings]);

  useLayoutEffect(() => {
    if (!spot || !view.current) return;
    view.current.dispatch({
      selection: { anchor: offsetOf(view.current.state.doc, spot) },
      scrollIntoView: true,
    });
    view.current.focus();
  }, [view, spot]);

  return <div ref={box} class="code-editor" />;
}
