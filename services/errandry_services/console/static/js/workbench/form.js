// The task as a form. It holds nothing of its own: it reads the text, and each change writes the text.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { isMap, isSeq } from "../../vendor/yaml.js";
import { Button } from "../ui/controls.js";
import { Alert } from "../ui/notices.js";
import { controlFor } from "./controls.js";
import { sentence } from "./diagnostics.js";
import { isAbsent, isReachable, itemsAt, keysAt, nodeAt, startsWith, textAt } from "./document.js";
import { addItem, edited, moveItem, removeAt } from "./edits.js";
import { FIELDS, placeName, SECTIONS } from "./fields.js";
import { useOptions } from "./options.js";

/** `onText` gets a function of the present text. `onYaml(path)` shows that field in the YAML. */
export function TaskForm({ name, doc, diagnostics, onText, onYaml }) {
  const [error, setError] = useState();
  const options = useOptions(name);
  function change(edit) {
    try {
      onText((text) => edited(text, edit));
      setError();
    } catch {
      setError("Another part of the YAML refers to this one, so make this change in the YAML.");
    }
  }
  const form = { doc, diagnostics, options: options.data ?? {}, change, onYaml };
  const base = textAt(doc, ["extends"]);
  const section = ([title, fields]) =>
    offered(fields, doc, []).length > 0 &&
    html`<section key=${title} class="stack"><h2>${title}</h2><${Fields} fields=${fields} at=${[]}
      form=${form} /></section>`;
  return html`
    <div class="bench-form">
      <${Alert} error=${error ?? options.error} />
      ${base && html`
        <p class="muted">What you leave empty comes from <b>${base}</b>, as do its facts, tools and buttons.</p>
      `}
      <${OnlyInYaml} paths=${unknownPaths(doc, FIELDS, [])} form=${form} />
      ${Object.entries(SECTIONS).map(section)}
    </div>
  `;
}

function pathOf(field, doc, at) {
  const other = [...at, ...field.path.slice(0, -1), field.spelling];
  return field.spelling && doc.hasIn(other) ? other : [...at, ...field.path];
}

function offered(fields, doc, at) {
  const has = (key) => !isAbsent(nodeAt(doc, [...at, key]));
  const text = (key) => textAt(doc, [...at, key]);
  return fields.filter((field) => !field.when || doc.hasIn(pathOf(field, doc, at)) || field.when(has, text));
}

/** What is written below `at`, and belongs to none of `fields`. */
function unknownPaths(doc, fields, at, here = at) {
  const known = fields.map((field) => pathOf(field, doc, at));
  return [...keysAt(doc, here), ...itemsAt(doc, here).keys()].flatMap((step) => {
    const path = [...here, step];
    if (step === "language_code" || known.some((one) => startsWith(path, one))) return [];
    return known.some((one) => startsWith(one, path)) ? unknownPaths(doc, fields, at, path) : [path];
  });
}

function OnlyInYaml({ paths, depth = 0, form }) {
  const link = (path) =>
    html`<${Button} kind="chip" onClick=${() => form.onYaml(path)}>${placeName(path.slice(depth), [])}<//>`;
  return paths.length > 0 && html`<div class="row"><small>Only the YAML shows:</small>${paths.map(link)}</div>`;
}

const faults = (form, belongs) =>
  form.diagnostics
    .filter(({ path }) => belongs(path))
    .map((one) => sentence(one))
    .join(" ");

function Fields({ fields, at, form }) {
  function one(field) {
    const path = pathOf(field, form.doc, at);
    const Control =
      isReachable(form.doc, path) && (field.fields ? listFor(form.doc, path) : controlFor(field, form.doc, path));
    const error = faults(
      form,
      (found) => startsWith(found, path) && (Control !== List || found.length === path.length),
    );
    return html`
      <div key=${field.path.join()} class=${field.half ? "stack bench-half" : "stack"}
        data-path=${Control ? JSON.stringify(path) : undefined}>
        <${Control || Unshown} field=${field} path=${path} form=${form} error=${error} />
      </div>
    `;
  }
  return html`<div class="bench-fields">${offered(fields, form.doc, at).map(one)}</div>`;
}

const Unshown = ({ field, path, form, error }) => html`
  <div class="row">
    <small>${field.label}${field.fields && "s"}: written in a way that only the YAML shows.</small>
    <${Button} kind="chip" onClick=${() => form.onYaml(path)}>Edit in YAML<//>
  </div>
  ${error && html`<small class="field-error">${error}</small>`}
`;

function listFor(doc, path) {
  const node = nodeAt(doc, path);
  return (isAbsent(node) || (isSeq(node) && node.items.every(isMap))) && List;
}

function List({ field, path, form, error }) {
  const [node, focus, count] = [useRef(), useRef(), itemsAt(form.doc, path).length];
  const noun = field.label.toLowerCase();
  // The focus follows an item that is added or moved, and must not vanish with one that is removed.
  useLayoutEffect(() => {
    if (focus.current)
      focus.current
        .map((selector) => node.current.querySelector(selector))
        .find(Boolean)
        ?.focus();
    focus.current = null;
  });
  const change =
    (edit, ...selectors) =>
    () => {
      focus.current = selectors;
      form.change(edit);
    };
  const within = (index, selector) => `fieldset:nth-of-type(${index + 1}) ${selector}`;
  const required = field.fields.filter((one) => one.required).map((one) => one.path[0]);
  const add = change((doc) => addItem(doc, path, required), within(count, ":is(input, select)"));

  function item(_, index) {
    const [at, title] = [[...path, index], `${field.label} ${index + 1}`];
    const buttons = (way, to) => [within(to, `[name=${way}]:enabled`), within(to, "button:enabled")];
    const mover = (way, to, sign) => html`
      <${Button} kind="quiet" name=${way} aria-label="Move ${noun} ${index + 1} ${way}" title="Move ${way}"
        disabled=${to < 0 || to === count}
        onClick=${change((doc) => moveItem(doc, path, index, to), ...buttons(way, to))}>${sign}<//>
    `;
    const fault = faults(
      form,
      (found) => startsWith(found, at) && !field.fields.some((one) => one.path[0] === found[at.length]),
    );
    return html`
      <fieldset class="bench-item stack" aria-label=${title} data-path=${JSON.stringify(at)}>
        <div class="row">
          <h3>${title}</h3>
          ${mover("up", index - 1, "↑")}${mover("down", index + 1, "↓")}
          <${Button} kind="quiet" aria-label="Remove ${noun} ${index + 1}"
            onClick=${change((doc) => removeAt(doc, at), "[name=add]")}>Remove<//>
        </div>
        <${Fields} fields=${field.fields} at=${at} form=${form} />
        <${OnlyInYaml} paths=${unknownPaths(form.doc, field.fields, at)} depth=${at.length} form=${form} />
        ${fault && html`<small class="field-error">${fault}</small>`}
      </fieldset>
    `;
  }
  return html`
    <div class="stack" ref=${node}>
      ${field.hint && html`<small>${field.hint}</small>`}
      ${itemsAt(form.doc, path).map(item)}
      ${error && html`<small class="field-error">${error}</small>`}
      <div class="row"><${Button} name="add" onClick=${add}>Add a ${noun}<//></div>
    </div>
  `;
}
