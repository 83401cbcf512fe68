// Joins two people's changes to a task, if that leaves each change where its author meant it.

import { isMap, isSeq } from "../../vendor/yaml.js";
import { readable } from "./document.js";
import { merge } from "./merge.js";

/** Every value below `node`, by its place. An item of a list is known by its first value, since items move. */
function valuesOf(node, place = "", found = new Map()) {
  if (isMap(node)) {
    for (const { key, value } of node.items) valuesOf(value, `${place}/${key}`, found);
  } else if (isSeq(node)) {
    const named = Map.groupBy(node.items, (item) => String(isMap(item) ? item.items[0]?.value : item));
    for (const [name, items] of named) {
      for (const [index, item] of items.entries()) valuesOf(item, `${place}/${name}/${index}`, found);
    }
  } else found.set(place, String(node));
  return found;
}

/**
 * The text with both sets of changes, or null. Lines that do not overlap are not enough: a line that one adds to an
 * item would land in the item above, if the other has removed or moved that item.
 */
export function joined(base, mine, theirs) {
  const { text, overlaps } = merge(base, mine, theirs);
  if (overlaps) return null;
  const docs = [base, mine, theirs, text].map(readable);
  // Text that is still being mended has only its lines to go by.
  if (docs.slice(0, 3).includes(null)) return text;
  if (!docs[3]) return null;
  const all = docs.map((doc) => valuesOf(doc.contents));
  function isAsMeant(place) {
    const [old, my, their, now] = all.map((values) => values.get(place));
    if (my === old || their === old) return now === (my === old ? their : my);
    // Both have changed it, as when each edits another line of one long text.
    return my === their ? now === my : ![my, their, now].includes(undefined);
  }
  return all.every((values) => [...values.keys()].every(isAsMeant)) ? text : null;
}
