// A task's form as it was filled in, for the chat.

import { html } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { Pairs } from "../ui/notices.js";

export function FilledForm({ inputs, form }) {
  const names = new Set([...form.map(({ name }) => name), ...Object.keys(inputs)]);
  const pair = (name) => {
    const { label = name, options = [] } = form.find((entry) => entry.name === name) ?? {};
    return [label, options.find(({ value }) => value === inputs[name])?.label ?? [inputs[name]].flat().map(shown)];
  };
  return html`<${Pairs} pairs=${[...names].filter((name) => Object.hasOwn(inputs, name)).map(pair)} />`;
}

/** An image elsewhere is shown by its address: loading it would tell its host who is looking. */
const shown = (value) =>
  typeof value === "string" && value.startsWith("data:image/")
    ? html`<img class="entry-image" src=${value} alt="Attached image" />`
    : html`<div>${asText(value)}</div>`;
