// Changes single fields of a task's text, and leaves the rest as it was written.

import { isMap, isScalar, isSeq, Scalar, visit } from "../../vendor/yaml.js";
import { isAbsent, itemsAt, nodeAt, parse, readable } from "./document.js";
import { merge } from "./merge.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const NOT_TEXT = /^(|~|null|true|false|[-+]?[\d.][\d.,e+-]*)$/i;

export function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

function asJson(node, step, indent = "\n") {
  if (isScalar(node)) return node.type === "PLAIN" ? node.value : JSON.stringify(node.value);
  const inner = (one) => asJson(one, step, indent + step);
  const items = node.items.map((item) =>
    isMap(node) ? `${JSON.stringify(String(item.key))}: ${inner(item.value)}` : inner(item),
  );
  const [open, close] = isMap(node) ? "{}" : "[]";
  return items.length ? `${open}${indent}${step}${items.join(`,${indent}${step}`)}${indent}${close}` : open + close;
}

/** Gives a function that writes a document in the manner of `text`. */
function writerLike(text) {
  if (isJson(text)) return (doc) => `${asJson(doc.contents, /^[ \t]+/m.exec(text)?.[0] ?? "  ")}\n`;
  const options = {
    lineWidth: 0,
    flowCollectionPadding: false,
    doubleQuotedAsJSON: true,
    indentSeq: !/^- /m.test(text),
  };
  return (doc) => {
    // The library leaves one space before a comment, which the server accepts after a text only if that is in quotes.
    visit(doc, {
      Scalar(_, node) {
        if (node.comment && (node.type ?? "PLAIN") === "PLAIN" && !NOT_TEXT.test(node.value))
          node.type = "QUOTE_DOUBLE";
      },
    });
    return doc.toString(options);
  };
}

/** The text after `change(doc)`. Throws if the result cannot be written, as when an alias loses its anchor. */
export function edited(text, change) {
  const [doc, write] = [parse(text), writerLike(text)];
  const before = write(doc);
  change(doc);
  const after = write(doc);
  // The library lays out the whole text anew. The author's layout is put back, unless that would change the meaning.
  const laidOut = merge(before, after, text.endsWith("\n") ? text : `${text}\n`).text;
  const again = readable(laidOut);
  return again && isJson(laidOut) === isJson(text) && write(again) === after ? laidOut : after;
}

/** `value` is a text, a boolean or null. With `isNumber`, a text that is a number is written as one. */
function fill(node, value, isNumber) {
  node.value = String(value).replace(/[\u0085\u2028\u2029]/g, "\n"); // Readers of YAML disagree about these breaks.
  if (typeof value !== "string" || (isNumber && NUMBER.test(value))) node.type = "PLAIN";
  else if (NOT_TEXT.test(value) || /^[\s?:]|[^\S\n]$|[^\S \n]/.test(value)) node.type = "QUOTE_DOUBLE";
  else if (value.includes("\n")) node.type = node.type === "BLOCK_FOLDED" ? node.type : "BLOCK_LITERAL";
  else node.type = undefined; // The library adds quotes where they are needed.
  return node;
}

/** The node at `path`. If there is none, `empty` is put there, with whatever must hold it. */
function made(doc, path, empty) {
  const found = nodeAt(doc, path);
  if (!isAbsent(found) || (found && isScalar(empty))) return found;
  const parent = made(doc, path.slice(0, -1), doc.createNode(typeof path.at(-1) === "number" ? [] : {}));
  if (!parent.items.length) parent.flow = false;
  if (found) empty.commentBefore = found.comment;
  parent.set(path.at(-1), empty);
  return empty;
}

export const setValue = (doc, path, value, isNumber) => fill(made(doc, path, new Scalar("")), value, isNumber);

/** Texts that stay keep their nodes, and so their comments. */
export function setTexts(doc, path, texts) {
  const list = made(doc, path, doc.createNode([]));
  const old = [...list.items];
  const take = (index) => (index < 0 ? undefined : old.splice(index, 1)[0]);
  const staying = texts.map((text) => take(old.findIndex((node) => node.value === text)));
  if (!list.items.length) list.flow = false;
  list.items = texts.map((text, index) => staying[index] ?? fill(old.shift() ?? new Scalar(""), text));
}

export function addItem(doc, path, keys) {
  const index = itemsAt(doc, path).length;
  for (const key of keys) setValue(doc, [...path, index, key], "");
}

export function moveItem(doc, path, from, to) {
  const list = nodeAt(doc, path);
  ownComment(list);
  list.items.splice(to, 0, ...list.items.splice(from, 1));
}

/** The library gives the comment above a list's first item to the list. */
function ownComment(list) {
  list.items[0].commentBefore ??= list.commentBefore;
  if (list.items[0].commentBefore === list.commentBefore) list.commentBefore = undefined;
}

/** Also removes what this leaves empty. A field that has a comment stays, with no value, so the comment does too. */
export function removeAt(doc, path) {
  const [above, last] = [path.slice(0, -1), path.at(-1)];
  const parent = nodeAt(doc, above);
  if (!nodeAt(doc, path)) return;
  const pair = isMap(parent) && parent.items.find(({ key }) => String(key) === last);
  if (pair && (pair.key.commentBefore || pair.value.comment)) {
    pair.value = Object.assign(new Scalar("null"), { type: "PLAIN", comment: pair.value.comment });
    return;
  }
  if (isSeq(parent)) ownComment(parent);
  parent.delete(last);
  if (!parent.items.length && above.length) removeAt(doc, above);
}
