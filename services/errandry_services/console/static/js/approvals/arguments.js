// A call's arguments as a form, built from the tool's JSON Schema. The gateway checks the result against it.

import { el } from "../dom.js";
import { asText, parse } from "../json.js";
import { field, select, textArea } from "../widgets.js";

const SHORT_CHARS = 16;

/** `edited()` gives all the arguments but the bound ones if any was changed, else undefined. */
export function argumentEditor({ parameters, arguments: given, bound }) {
  const schemas = new Map(Object.entries(parameters.properties ?? {}));
  const values = new Map(Object.entries(given).filter(([name]) => !bound.includes(name)));
  const required = new Set(parameters.required ?? []);
  const names = new Set([...required, ...values.keys(), ...schemas.keys()]);
  const editors = [...names].map((name) => editor(name, schemas.get(name) ?? {}, values.get(name), required.has(name)));
  const nodes = [...bound.map((name) => fixed(name, given[name])), ...editors.map(({ node }) => node)];
  return {
    node: el("div.arguments", nodes.length ? nodes : el("p.muted", "No arguments.")),
    edited: () =>
      editors.some(({ changed }) => changed())
        ? Object.fromEntries(editors.map(({ name, read }) => [name, read()]))
        : undefined,
  };
}

function fixed(name, value) {
  const shown = asText(value) ?? "";
  const node = field(name, textArea(shown, { readonly: true }), "Fixed: Errandry filled it in.");
  node.classList.toggle("wide", shown.length > SHORT_CHARS);
  return node;
}

function editor(name, schema, value, required) {
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  const types = [schema, ...(schema.anyOf ?? [])].flatMap((option) => option.type);
  const isText = !choices && (value == null ? types.includes("string") : typeof value === "string");
  const shown = value === undefined ? "" : choices ? JSON.stringify(value) : asText(value);
  // For browsers that do not fit a text area to its content.
  const rows = shown.split("\n").reduce((sum, line) => sum + 1 + Math.floor(line.length / (2 * SHORT_CHARS)), 0);
  const control = choices
    ? choiceControl(choices, value, shown, required)
    : textArea(shown, { rows, spellcheck: "false" });
  // Controls rewrite line ends, so an argument that was not touched is sent as it came.
  const untouched = control.value;
  const changed = () => control.value !== untouched;

  function read() {
    if (!changed()) return value;
    if (control.value === "" && !required) return undefined;
    try {
      return isText ? control.value : parse(control.value);
    } catch (error) {
      if (error instanceof RangeError) throw error;
      throw new Error(`${name} must be written as JSON, such as 4, true, "text" or ["a", "b"].`);
    }
  }

  const hint = [schema.description, !required && value === undefined && "(optional)"].filter(Boolean).join(" ");
  const node = field(name, control, hint);
  node.classList.toggle("wide", shown.length > SHORT_CHARS);
  return { name, node, changed, read };
}

function choiceControl(choices, value, shown, required) {
  const options = choices.map((choice) => ({ value: JSON.stringify(choice), label: asText(choice) }));
  if (shown && !options.some((option) => option.value === shown)) options.push({ value: shown, label: asText(value) });
  return select(required && shown ? options : [{ value: "", label: "Not set" }, ...options], shown);
}
