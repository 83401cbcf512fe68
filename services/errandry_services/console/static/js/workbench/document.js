// Reads a task's text as a YAML document. A path is a list of keys and indexes.

import { isAlias, isMap, isScalar, isSeq, parseDocument } from "../../vendor/yaml.js";

/** Every value stays the text that was written, so that `007` and `1.10` are written back as they were. */
export const parse = (text) => parseDocument(text, { schema: "failsafe" });

/** The document, or null if it is not YAML that holds fields. */
export function readable(text) {
  const doc = parse(text);
  return !doc.errors.length && isMap(doc.contents) ? doc : null;
}

export const isAbsent = (node) =>
  !node || (isScalar(node) && (!node.value || (node.type === "PLAIN" && /^(~|null)$/.test(node.value))));

export const nodeAt = (doc, path) => doc.getIn(path, true);

export function textAt(doc, path) {
  const node = nodeAt(doc, path);
  return isScalar(node) && !isAbsent(node) ? node.value : "";
}

export function itemsAt(doc, path) {
  const node = nodeAt(doc, path);
  return isSeq(node) ? node.items : [];
}

export function keysAt(doc, path) {
  const node = nodeAt(doc, path);
  return isMap(node) ? node.items.map(({ key }) => String(key)) : [];
}

/** Whether the way to `path` leads only through plain lists and fields, or through nothing yet. */
export function isReachable(doc, path) {
  return (
    path.every((step, depth) => {
      const parent = nodeAt(doc, path.slice(0, depth));
      return isAbsent(parent) || (typeof step === "number" ? isSeq(parent) : isMap(parent));
    }) && !isAlias(nodeAt(doc, path))
  );
}

/** Where in the text the field at `path` begins, or else the nearest one that holds it. */
export function offsetOf(doc, path) {
  if (!path.length) return 0;
  const [above, last] = [path.slice(0, -1), path.at(-1)];
  const parent = nodeAt(doc, above);
  const node = isMap(parent) ? parent.items.find(({ key }) => String(key) === last)?.key : itemsAt(doc, above)[last];
  return node?.range[0] ?? offsetOf(doc, above);
}

export const startsWith = (path, start) => start.every((step, depth) => step === path[depth]);
