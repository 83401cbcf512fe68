// The lines that differ between two texts, and within a changed line the words.

import { diffWordsWithSpace, structuredPatch } from "../../vendor/diff.js";
import { html, useMemo, useState } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";
import { counted } from "../ui/format.js";

const ROWS_AT_ONCE = 500;
const MOST_LINE_EDITS = 2000;
const MOST_WORD_EDITS = 40;
const KINDS = { "+": "added", "-": "removed", " ": "same" };
const SIGNS = { added: "+", removed: "−" };

const linesOf = (text) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []);

/** Texts that have next to nothing in common would take long to compare, so all of their lines count as changed. */
function hunks(before, after) {
  const [old, now] = [before, after].map(linesOf);
  const [a, b] = [old, now].map((lines) => lines.map((line) => `${line}\n`).join(""));
  const patch = structuredPatch("", "", a, b, "", "", { context: 3, maxEditLength: MOST_LINE_EDITS });
  const everything = () => [...old.map((line) => `-${line}`), ...now.map((line) => `+${line}`)];
  return patch?.hunks ?? [{ oldStart: 1, newStart: 1, lines: everything() }];
}

/** Each is `{kind, number, text}`. A changed line has the `other` that it replaces, or is replaced by. */
function rowsOf(before, after) {
  return hunks(before, after).flatMap(({ oldStart, newStart, lines }, index) => {
    const rows = lines.map((line) => {
      const kind = KINDS[line[0]];
      const [old, now] = [kind !== "added" && oldStart++, kind !== "removed" && newStart++];
      return { kind, number: now || old, text: line.slice(1) };
    });
    let removed = [];
    for (const row of rows) {
      if (row.kind === "same") removed = [];
      else if (row.kind === "removed") removed.push(row);
      else if (removed.length) [row.other, removed.shift().other] = [removed[0].text, row.text];
    }
    return index ? [{ kind: "gap", text: "⋯" }, ...rows] : rows;
  });
}

function Words({ kind, text, other }) {
  return useMemo(() => {
    const pair = kind === "added" ? [other, text] : [text, other];
    const parts = other && diffWordsWithSpace(...pair, { maxEditLength: MOST_WORD_EDITS });
    if (!parts) return text;
    const own = parts.filter((part) => part[kind] || !(part.added || part.removed));
    return own.map((part) => (part[kind] ? html`<mark>${part.value}</mark>` : part.value));
  }, [kind, text, other]);
}

const Row = ({ row }) => html`
  <div class="diff-line ${row.kind}">
    <span class="diff-number" aria-hidden="true">${row.number}</span>
    <span aria-hidden="true">${SIGNS[row.kind]}</span>
    <code>
      ${SIGNS[row.kind] && html`<span class="unseen">Line ${row.number}, ${row.kind}: </span>`}
      <${Words} ...${row} />
    </code>
  </div>
`;

export function Diff({ before, after, beforeLabel = "Before", afterLabel = "After" }) {
  const rows = useMemo(() => rowsOf(before, after), [before, after]);
  const [most, setMost] = useState(ROWS_AT_ONCE);
  if (!rows.length) return html`<p class="diff-none muted">No differences.</p>`;
  const key = (kind, label) => html`
    <span class="diff-key ${kind}">
      ${SIGNS[kind]} ${label}: ${counted(rows.filter((row) => row.kind === kind).length, "line")}
    </span>
  `;
  return html`
    <div class="diff">
      <div class="row">${key("removed", beforeLabel)}${key("added", afterLabel)}</div>
      <div class="diff-lines" tabindex="0" role="group" aria-label="Differences">
        ${rows.slice(0, most).map((row) => html`<${Row} row=${row} />`)}
      </div>
      ${rows.length > most &&
      html`<div><${Button} onClick=${() => setMost(most + ROWS_AT_ONCE)}>Show more lines<//></div>`}
    </div>
  `;
}
