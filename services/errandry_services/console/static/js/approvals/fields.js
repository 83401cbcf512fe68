// A call's arguments as fields, by their types in the tool's JSON Schema. The gateway checks the result against it.

import { asText, parse } from "../api/json.js";
import { words } from "../ui/format.js";
import { plainNumber } from "./numbers.js";

const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
const isLine = (value) => typeof value === "string" && /^\S(.*\S)?$/.test(value);
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** An optional parameter often has its real schema beside `null` in `anyOf`. */
function unwrapped(schema = {}) {
  const real = (schema.anyOf ?? []).filter(({ type }) => type !== "null");
  return real.length === 1 ? { ...schema, ...real[0] } : schema;
}

const allows = (schema, ...types) =>
  [schema, ...(schema.anyOf ?? [])].flatMap(({ type }) => type).some((type) => types.includes(type));

function readNumber(text, schema) {
  const plain = plainNumber(text);
  if (!allows(schema, "number") && allows(schema, "integer") && /\.\d*[1-9]\d*$/.test(plain)) {
    throw new Error("Write a whole number.");
  }
  if (Number(plain) < schema.minimum) throw new Error(`Write ${schema.minimum} or more.`);
  if (Number(plain) > schema.maximum) throw new Error(`Write ${schema.maximum} or less.`);
  return parse(plain);
}

function readJson(text) {
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof RangeError) throw error;
    throw new Error("This no longer has the form that it came in. Keep its brackets, commas and quotation marks.");
  }
}

/** How a value is shown as text, and read back. */
function kindOf(schema, value, required) {
  const choices = schema.enum ?? (typeof value === "boolean" || schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const label = (choice) => (typeof choice === "boolean" ? (choice ? "Yes" : "No") : asText(choice));
    const offered = value === undefined ? choices : [...choices, value];
    const listed = new Map(offered.map((one) => [JSON.stringify(one), one]));
    const options = [...listed].map(([text, choice]) => ({ value: text, label: label(choice) }));
    if (!required || value === undefined) options.unshift({ value: "", label: "Not set" });
    return { shown: JSON.stringify(value) ?? "", options, read: parse };
  }
  const shown = value == null ? "" : asText(value);
  if (value == null ? allows(schema, "string") : typeof value === "string") {
    // People end a line with Enter, which is not meant as part of the value.
    return { shown, isText: true, read: (text) => (shown.endsWith("\n") ? text : text.replace(/\n+$/, "")) };
  }
  if (value == null ? allows(schema, "number", "integer") : isNumber(value)) {
    return { shown, isNumber: true, read: (text) => readNumber(text, schema) };
  }
  const [items, each] = [value ?? (allows(schema, "array") && []), unwrapped(schema.items)];
  const holds = (test, ...types) => Array.isArray(items) && (items.length ? items.every(test) : allows(each, ...types));
  const list = (read) => ({ shown: items.map(asText).join("\n"), hint: "One on each line.", isList: true, read });
  if (holds(isLine, "string")) return list(lines);
  if (holds(isNumber, "number", "integer")) return list((text) => lines(text).map((line) => readNumber(line, each)));
  return { shown, read: readJson };
}

/** A field has its own `read`, or, for an object, `parts`. */
export function fieldsOf(schema, given, path = []) {
  const [schemas, values] = [schema.properties ?? {}, given].map((all) => new Map(Object.entries(all)));
  const required = new Set(schema.required ?? []);
  return [...new Set([...required, ...values.keys(), ...schemas.keys()])].map((name) => {
    const [own, value, place] = [unwrapped(schemas.get(name)), values.get(name), [...path, name]];
    const field = { name, value, id: JSON.stringify(place), label: place.map(words).join(": ") };
    if (isObject(value) && Object.keys(value).length) return { ...field, parts: fieldsOf(own, value, place) };
    return { ...field, required: required.has(name), schema: own, ...kindOf(own, value, required.has(name)) };
  });
}

/** `edits` holds the text of each field that was changed, by its id. The others keep their values exactly. */
export function fieldValue(field, edits) {
  if (field.parts) return valuesOf(field.parts, edits);
  const text = edits[field.id];
  if (text === undefined) return field.value;
  if (text.trim() || (field.required && (field.isText || field.isList))) return field.read(text);
  if (field.required) throw new Error("The tool needs this. Fill it in.");
  return undefined;
}

export const valuesOf = (fields, edits) => Object.fromEntries(fields.map((one) => [one.name, fieldValue(one, edits)]));
