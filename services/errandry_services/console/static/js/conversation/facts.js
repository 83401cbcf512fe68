// Named values: the facts that a conversation has collected, or a draft's data.

import { html } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { Pairs } from "../ui/notices.js";

/** Nothing if there are none. */
export function Values({ title, values }) {
  const pairs = Object.entries(values ?? {}).map(([name, value]) => [name, html`<span>${asText(value)}</span>`]);
  return (
    pairs.length > 0 &&
    html`<div class="sources" role="group" aria-label=${title}>
      <strong>${title}</strong><${Pairs} pairs=${pairs} />
    </div>`
  );
}

export const Facts = ({ conversation }) => html`<${Values} title="Facts" values=${conversation.facts} />`;
