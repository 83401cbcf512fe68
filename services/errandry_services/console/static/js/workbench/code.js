// The text in CodeMirror. Tab is left to the browser, so the keyboard can always leave.

import * as cm from "../../vendor/codemirror.js";
import { html, useLayoutEffect, useRef } from "../../vendor/preact.js";
import { theme } from "./code-theme.js";
import { withPlace } from "./diagnostics.js";

const fromOutside = cm.Annotation.define();

const EXTENSIONS = [
  cm.lineNumbers(),
  cm.lintGutter(),
  cm.highlightActiveLine(),
  cm.history(),
  cm.indentOnInput(),
  cm.yaml(),
  cm.keymap.of([...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap, ...cm.lintKeymap]),
  cm.EditorView.lineWrapping,
  cm.EditorView.contentAttributes.of({ "aria-label": "The task as YAML", tabindex: "0" }),
  theme,
];

/** One change that leaves the common beginning and end alone, so that the cursor stays where it is. */
function difference(before, after) {
  const most = Math.min(before.length, after.length);
  let [from, end] = [0, 0];
  while (from < most && before[from] === after[from]) from++;
  while (end < most - from && before.at(-1 - end) === after.at(-1 - end)) end++;
  return { from, to: before.length - end, insert: after.slice(from, after.length - end) };
}

/** From the diagnostic's column to the end of its line, or the whole line if nothing stands there. */
function rangeOf(doc, { line, column }) {
  const { from, to, text } = doc.line(Math.min(line, doc.lines));
  const start = column ? [...text].slice(0, column - 1).join("").length : Math.max(0, text.search(/\S/));
  return { from: start < text.length ? from + start : from, to };
}

/**
 * `diagnostics` are those of this very text, or undefined. Undo goes back no further than the last change of
 * `revision`, since it would otherwise take back what somebody else published.
 * `handle` gets `{undo(), show(offset or diagnostic)}`, and `onHistory` whether there is something to undo.
 */
export function Code({ text, revision, diagnostics, onText, onHistory, handle }) {
  const [host, editor, latest] = [useRef(), useRef(), useRef()];
  latest.current = { onText, onHistory };

  useLayoutEffect(() => {
    // In a shadow root CodeMirror uses constructed style sheets. The content security policy allows no style element.
    const root = host.current.attachShadow({ mode: "open" });
    const view = new cm.EditorView({ root, parent: root });
    editor.current = view;
    handle.current = {
      undo: () => cm.undo(view),
      show(place) {
        const anchor = typeof place === "number" ? place : rangeOf(view.state.doc, place).from;
        view.dispatch({ selection: { anchor }, effects: cm.EditorView.scrollIntoView(anchor, { y: "center" }) });
        view.focus();
      },
    };
    return () => view.destroy();
  }, []);

  useLayoutEffect(() => {
    const listener = cm.EditorView.updateListener.of(({ docChanged, state, transactions }) => {
      if (!docChanged) return;
      latest.current.onHistory(cm.undoDepth(state) > 0);
      if (!transactions.some((one) => one.annotation(fromOutside))) latest.current.onText(state.doc.toString());
    });
    const selection = { anchor: Math.min(editor.current.state.selection.main.head, text.length) };
    editor.current.setState(cm.EditorState.create({ doc: text, selection, extensions: [EXTENSIONS, listener] }));
    onHistory(false);
  }, [revision]);

  useLayoutEffect(() => {
    const shown = editor.current.state.doc.toString();
    if (shown !== text)
      editor.current.dispatch({ changes: difference(shown, text), annotations: fromOutside.of(true) });
  }, [text]);

  // Until the next answer, CodeMirror moves the marks along with their text.
  useLayoutEffect(() => {
    const { state } = editor.current;
    const mark = (one) => ({ ...rangeOf(state.doc, one), severity: one.severity, message: withPlace(one) });
    if (diagnostics) editor.current.dispatch(cm.setDiagnostics(state, diagnostics.filter((one) => one.line).map(mark)));
  }, [diagnostics, revision]);

  return html`<div class="bench-code" ref=${host} />`;
}
