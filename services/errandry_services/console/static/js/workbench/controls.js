// The form's control for each kind of field. Each gets its `field`, the whole `path` to it, and the `form`.

import { html, useRef, useState } from "../../vendor/preact.js";
import { isMap, isScalar, isSeq } from "../../vendor/yaml.js";
import { Checkbox, Field } from "../ui/controls.js";
import { languageName } from "../ui/format.js";
import { isAbsent, itemsAt, keysAt, nodeAt, textAt } from "./document.js";
import { removeAt, setTexts, setValue } from "./edits.js";

/** An emptied field leaves the text only when the focus does, so that one that is typed anew keeps its place. */
function useTyping({ field, path, form, error }, isEmpty, write) {
  const typed = useRef(false);
  return {
    onValue(value) {
      typed.current = true;
      form.change((doc) => write(doc, value));
    },
    onBlur() {
      if ((typed.current || error) && isEmpty && !field.required) form.change((doc) => removeAt(doc, path));
      typed.current = false;
    },
  };
}

const described = ({ label, hint, placeholder }, error) => ({ label, hint, placeholder, error });

function Text({ field, path, form, error }) {
  const value = textAt(form.doc, path);
  const typing = useTyping({ field, path, form, error }, !value, (doc, text) =>
    setValue(doc, path, text || (field.required ? "" : null), field.kind === "number"),
  );
  // An input would drop line breaks, and hide the end of a sentence.
  const rows = field.kind === "prose" ? 2 : field.half && !value.includes("\n") ? undefined : 1;
  return html`<${Field} ...${described(field, error)} rows=${rows} value=${value} ...${typing} />`;
}

function Texts({ field, path, form, error }) {
  const codes = keysAt(form.doc, path);
  if (!codes.length) return html`<${Text} field=${field} path=${path} form=${form} error=${error} />`;
  return codes.map((code, index) => {
    const one = { ...field, label: `${field.label} in ${languageName(code)}`, required: true };
    return html`<${Text} key=${code} field=${one} path=${[...path, code]} form=${form} error=${!index && error} />`;
  });
}

const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function Lines({ field, path, form, error }) {
  const written = itemsAt(form.doc, path)
    .map((node) => node.value)
    .join("\n");
  // Blank lines, and spaces at a line's end, are on their way to being text but are not in the task.
  const [typed, setTyped] = useState("");
  const typing = useTyping({ field, path, form, error }, !written, (doc, text) => {
    setTyped(text);
    setTexts(doc, path, linesOf(text));
  });
  const value = linesOf(typed).join("\n") === written ? typed : written;
  return html`<${Field} ...${described(field, error)} rows=${1} value=${value} ...${typing} />`;
}

/** What is written is always among the options. */
function optionsOf({ options }, form, values) {
  const known = form.options[options] ?? (Array.isArray(options) ? options : []);
  const unknown = values.filter((value) => !known.some((one) => one.value === value));
  return [...unknown.map((value) => ({ value, label: value || "None" })), ...known];
}

function Choice({ field, path, form, error }) {
  const value = textAt(form.doc, path);
  const options = optionsOf(field, form, [...new Set(["", value])]);
  const choose = (chosen) =>
    form.change((doc) => (chosen || field.required ? setValue(doc, path, chosen) : removeAt(doc, path)));
  const hint = options.find((one) => one.value === value).hint;
  return html`<${Field} label=${field.label} hint=${hint} error=${error} options=${options} value=${value}
    onValue=${choose} />`;
}

/** All that the server reads as true. */
const TRUE = /^(t|true|y|yes|on|1)$/i;

function Flag({ field: { label, usual = false }, path, form, error }) {
  const written = textAt(form.doc, path);
  // Left out, a task's field would be its base's.
  const mayLeaveOut = path.length > 1 || !textAt(form.doc, ["extends"]);
  const set = (on) =>
    form.change((doc) => (on === usual && mayLeaveOut ? removeAt(doc, path) : setValue(doc, path, on)));
  return html`
    <${Checkbox} label=${label} checked=${written ? TRUE.test(written) : usual} onValue=${set} />
    ${error && html`<small class="field-error">${error}</small>`}
  `;
}

function Picks({ field, path, form, error }) {
  const picked = itemsAt(form.doc, path).map((node) => node.value);
  const options = optionsOf(field, form, picked);
  function pick(value, on) {
    const next = on ? [...picked, value] : picked.filter((one) => one !== value);
    form.change((doc) => (next.length ? setTexts(doc, path, next) : removeAt(doc, path)));
  }
  const box = ({ value, label }) =>
    html`<${Checkbox} key=${value} label=${label} checked=${picked.includes(value)}
      onValue=${(on) => pick(value, on)} />`;
  return html`
    <fieldset class="bench-picks">
      <legend>${field.label}</legend>
      ${options.length ? html`<div>${options.map(box)}</div>` : html`<small>There are none yet.</small>`}
      ${field.hint && html`<small>${field.hint}</small>`}
      ${error && html`<small class="field-error">${error}</small>`}
    </fieldset>
  `;
}

const isTexts = (node, { languages }) =>
  isScalar(node) || (languages && isMap(node) && node.items.every(({ value }) => isScalar(value)));
const isLines = (node) => isSeq(node) && node.items.every((item) => isScalar(item) && !item.value.includes("\n"));

const KINDS = {
  text: [Texts, isTexts],
  prose: [Texts, isTexts],
  number: [Text, isScalar],
  choice: [Choice, isScalar],
  flag: [Flag, isScalar],
  lines: [Lines, isLines],
  picks: [Picks, isLines],
};

/** Null if what is written there has a shape that the control cannot show. */
export function controlFor(field, doc, path) {
  const [[control, fits], node] = [KINDS[field.kind], nodeAt(doc, path)];
  return isAbsent(node) || fits(node, field) ? control : null;
}
