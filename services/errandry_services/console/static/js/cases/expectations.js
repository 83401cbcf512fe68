// A case's `expect` as a flat list of checks, which people read and edit one by one.

import { parse } from "../api/json.js";

const OR = " | ";

export const OUTCOMES = {
  question: "a question",
  draft: "a draft",
  approval: "a call of a tool",
  message: "a message",
};

/** By its place in `expect`. A check holds one text, a list of names, one of several phrases, or a named value. */
export const KINDS = {
  outcome: { label: "The reply is", holds: "text" },
  contains: { label: "The reply says", holds: "phrase", hint: "Put | between wordings that are equally good." },
  excludes: { label: "The reply does not say", holds: "phrase" },
  facts: { label: "It finds the fact", holds: "value" },
  missing: { label: "The facts still missing are", holds: "names" },
  tool: { label: "It proposes the tool", holds: "text" },
  arguments: { label: "The tool gets the argument", holds: "value" },
  data: { label: "The draft's data has", holds: "value" },
  "draft.contains": { label: "The latest draft says", holds: "phrase" },
  "draft.excludes": { label: "The latest draft does not say", holds: "phrase" },
  draft: { label: "There is a draft", holds: "nothing" },
  sources: { label: "It cites the documents", holds: "names" },
  path: { label: "The tree takes the steps", holds: "names" },
  task: { label: "The assistant chooses the task", holds: "text", hint: "Leave it empty for no task." },
  language: { label: "The language is", holds: "text", hint: "A code, such as en or de." },
};

const choicesOf = (value) => (Array.isArray(value?.any_of) ? value.any_of : [value]);
const asField = (value) => (value === null ? "" : typeof value === "string" ? value : JSON.stringify(value));

function textOf(kind, value) {
  const { holds } = KINDS[kind];
  if (holds === "names") return value.join(", ");
  return (holds === "phrase" ? [value].flat() : choicesOf(value)).map(asField).join(OR);
}

/** Each is `{kind, name, text, was}`. `was` is the value as JSON, kept to the digit unless `text` is edited. */
export function checksOf(expect) {
  const check = (kind, value, name = "") => ({ kind, name, text: textOf(kind, value), was: JSON.stringify(value) });
  return Object.entries(KINDS).flatMap(([kind, { holds }]) => {
    const value = kind.split(".").reduce((outer, key) => outer?.[key], expect);
    if (value === undefined || (value === null && kind !== "task")) return [];
    if (holds === "nothing") return value.contains?.length || value.excludes?.length ? [] : [check(kind, null)];
    if (holds === "phrase") return value.map((phrase) => check(kind, phrase));
    if (holds === "value") return Object.entries(value).map(([name, one]) => check(kind, one, name));
    return [check(kind, value)];
  });
}

/** What was a text stays one, so that a postcode does not become a number. */
function typed(text, wasText) {
  if (!text) return null;
  try {
    return wasText ? text : parse(text);
  } catch {
    return text;
  }
}

/** For a phrase, the items that it adds to its list. Not to say one of several is not to say any. */
function expected({ kind, text, was }) {
  const [old, { holds }] = [was && parse(was), KINDS[kind]];
  if (was && textOf(kind, old) === text) return holds === "phrase" ? [old] : old;
  const parts = (separator) => text.split(separator).map((part) => part.trim());
  if (holds === "names") return parts(",").filter(Boolean);
  if (holds === "text") return text.trim() || null;
  if (kind.endsWith("excludes")) return parts("|").filter(Boolean);
  if (holds === "phrase") return [text.includes("|") ? parts("|").filter(Boolean) : text.trim()];
  const values = parts("|").map((part) => typed(part, was && typeof choicesOf(old)[0] === "string"));
  return values.length > 1 ? { any_of: values } : values[0];
}

/** The reverse of `checksOf`. The `x-` notes of the `earlier` one stay. */
export function expectOf(checks, earlier) {
  const expect = Object.fromEntries(Object.entries(earlier).filter(([key]) => key.startsWith("x-")));
  for (const check of checks) {
    const [key, outer] = check.kind.split(".").reverse();
    if (outer) expect[outer] ??= {};
    const owner = outer ? expect[outer] : expect;
    const { holds } = KINDS[check.kind];
    if (holds === "nothing") owner[key] ??= {};
    else if (holds === "phrase") owner[key] = [...(owner[key] ?? []), ...expected(check)];
    else if (holds === "value") owner[key] = { ...owner[key], [check.name.trim()]: expected(check) };
    else owner[key] = expected(check);
  }
  return expect;
}

/** What follows a check's label in a sentence. */
export function wording({ kind, name, text }) {
  const { holds } = KINDS[kind];
  if (holds === "nothing") return "";
  if (holds === "phrase") return `“${text.replaceAll(OR, "” or “")}”`;
  if (holds === "value") return `${name}: ${text.replaceAll(OR, " or ") || "no value"}`;
  return (kind === "outcome" ? OUTCOMES[text] : text) || "none";
}
