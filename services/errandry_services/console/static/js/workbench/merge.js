// Joins two sets of changes to one text, line by line.

import { diffLines } from "../../vendor/diff.js";

const TIMEOUT_MS = 500;

const linesOf = (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Each change puts `text` in place of the lines of `before` that run `from` one index up `to` another. */
function changes(before, after) {
  const parts = diffLines(before, after, { timeout: TIMEOUT_MS });
  if (!parts) return [{ from: 0, to: linesOf(before).length, text: after }];
  const found = [];
  let line = 0;
  for (const { added, removed, count, value } of parts) {
    if ((added || removed) && found.at(-1)?.to !== line) found.push({ from: line, to: line, text: "" });
    if (added) found.at(-1).text += value;
    else line += count;
    if (removed) found.at(-1).to = line;
  }
  return found.flatMap(lineByLine);
}

/** Lines that are replaced one for one are changes of their own, so an overlap does not take in its neighbours. */
function lineByLine(change) {
  const lines = linesOf(change.text);
  if (lines.length !== change.to - change.from) return change;
  return lines.map((text, index) => ({ from: change.from + index, to: change.from + index + 1, text }));
}

const isSamePlace = (one, other) => one.from === other.from && one.to === other.to;
const overlap = (one, other) => isSamePlace(one, other) || (one.from < other.to && other.from < one.to);

/** Gives `{text, overlaps}`. Where the changes overlap, `text` has those of `first`. */
export function merge(base, first, second) {
  const kept = changes(base, first);
  const others = changes(base, second).filter(
    (one) => !kept.some((it) => isSamePlace(it, one) && it.text === one.text),
  );
  const apart = others.filter((one) => !kept.some((it) => overlap(it, one)));
  const lines = linesOf(base);
  for (const { from, to, text } of [...kept, ...apart].sort((a, b) => b.from - a.from || b.to - a.to)) {
    lines.splice(from, to - from, text);
  }
  return { text: lines.join(""), overlaps: apart.length < others.length };
}
