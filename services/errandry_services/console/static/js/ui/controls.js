// Buttons, forms, fields and tabs.

import { html, useId } from "../../vendor/preact.js";

/** `kind` is primary, quiet, chip or danger. The second click of a double click does nothing. */
export function Button({ kind, busy, onClick, type = "button", ...rest }) {
  function click(event) {
    if (busy || event.detail > 1) event.preventDefault();
    else onClick?.(event);
  }
  // Not `disabled` while it is busy, which would drop the keyboard's focus.
  return html`<button type=${type} class=${kind} aria-disabled=${busy || undefined} onClick=${click} ...${rest} />`;
}

export function Form({ onSubmit, ...rest }) {
  function submit(event) {
    event.preventDefault();
    onSubmit(event);
  }
  return html`<form onSubmit=${submit} ...${rest} />`;
}

const option = ({ value, label }) => html`<option value=${value}>${label}</option>`;

/**
 * A labelled control: a select if it has `options` of `{value, label}`, a text area if it has `rows`, or else an input.
 * `onValue` gets the new text. `error` is a text.
 */
export function Field({ label, hint, error, options, onValue, class: kind = "", ...rest }) {
  const id = useId();
  const control = {
    id,
    "aria-describedby": [hint && `${id}-hint`, error && `${id}-error`].filter(Boolean).join(" ") || undefined,
    "aria-invalid": error ? "true" : undefined,
    onInput: (event) => onValue?.(event.currentTarget.value),
    ...rest,
  };
  return html`
    <div class="field ${kind}">
      <label for=${id} dir="auto">${label}</label>
      ${options
        ? html`<select ...${control}>${options.map(option)}</select>`
        : html`<${rest.rows ? "textarea" : "input"} dir="auto" ...${control} />`}
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
      ${error && html`<small id="${id}-error" class="field-error">${error}</small>`}
    </div>
  `;
}

export const Checkbox = ({ label, onValue, ...rest }) => html`
  <label class="check">
    <input type="checkbox" onChange=${(event) => onValue(event.currentTarget.checked)} ...${rest} />${label}
  </label>
`;

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** `tabs` are `{value, label}`, and `children` is the chosen one's panel. */
export function Tabs({ label, tabs, value, onValue, children }) {
  const id = useId();
  function move(event) {
    if (!STEPS[event.key]) return;
    const next = (tabs.findIndex((tab) => tab.value === value) + STEPS[event.key] + tabs.length) % tabs.length;
    event.currentTarget.children[next].focus();
    onValue(tabs[next].value);
  }
  const tab = (one) => html`
    <button type="button" role="tab" id="${id}-${one.value}" aria-selected=${one.value === value} aria-controls=${id}
      tabindex=${one.value === value ? 0 : -1} onClick=${() => onValue(one.value)}>${one.label}</button>
  `;
  return html`
    <div class="tabs" role="tablist" aria-label=${label} onKeyDown=${move}>${tabs.map(tab)}</div>
    <div class="tab-panel" role="tabpanel" id=${id} aria-labelledby="${id}-${value}">${children}</div>
  `;
}
