// The look of the YAML editor. The console's colours reach into its shadow root as variables, light and dark.

import { EditorView, HighlightStyle, syntaxHighlighting, tags } from "../../vendor/codemirror.js";

const box = { background: "var(--surface)", color: "var(--ink)", border: "1px solid var(--edge)" };
const underline = (colour) => ({
  backgroundImage: "none",
  textDecoration: `underline wavy var(${colour})`,
  textDecorationSkipInk: "none",
});
const dot = (colour) => ({
  content: "normal",
  width: "0.6em",
  height: "0.6em",
  margin: "0.5em 0",
  borderRadius: "50%",
  background: `var(${colour})`,
});

export const theme = [
  EditorView.theme({
    "&": { height: "100%", fontSize: "0.8125rem" },
    "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-1px" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
    ".cm-content": { caretColor: "var(--ink)", padding: "0.5rem 0" },
    // The rest of a wrapped line must not look like a key at the margin.
    ".cm-line": { paddingLeft: "7ch", textIndent: "-6.5ch" },
    ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
    ".cm-activeLine": { background: "color-mix(in srgb, var(--ink) 4%, transparent)" },
    ".cm-panels": { background: "var(--sunken)", color: "var(--ink)", borderColor: "var(--line)" },
    ".cm-tooltip": { ...box, maxWidth: "min(30rem, 80vw)" },
    ".cm-button, .cm-textfield": { ...box, fontSize: "inherit", borderRadius: "4px" },
    ".cm-panel button[name=close]": { color: "var(--ink)", width: "24px", height: "24px" },
    ".cm-searchMatch": { background: "var(--warn-wash)" },
    // The library's own marks are images in data: addresses.
    ".cm-lintRange-error": underline("--bad"),
    ".cm-lintRange-warning": underline("--warn"),
    ".cm-lint-marker-error": dot("--bad"),
    ".cm-lint-marker-warning": dot("--warn"),
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--accent)" },
      { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
      { tag: [tags.labelName, tags.typeName], color: "var(--warn)" },
      { tag: tags.punctuation, color: "var(--muted)" },
    ]),
  ),
];
