// A check's errors and warnings, in words and as a list.

import { html } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { Badge } from "../ui/notices.js";
import { errorsIn } from "./check.js";
import { placeName } from "./fields.js";

const GOES_ON = /^(?!this )([a-z]+s|are|must|may|cannot|would) /;

/** A message may go on from its field's name, as in "is missing." `place` is that name, where it is not in sight. */
export function sentence({ message }, place) {
  if (GOES_ON.test(message)) return `${place || "This"} ${message}`;
  return place ? `${place}: ${message}` : message.charAt(0).toUpperCase() + message.slice(1);
}

export const withPlace = (diagnostic) => sentence(diagnostic, placeName(diagnostic.path));

/** With `onPick`, each one that has a place in the text is a button. */
export function DiagnosticList({ diagnostics, onPick }) {
  const item = (one) => html`
    <li>
      <${Badge} tone=${one.severity === "error" ? "bad" : "warn"}>${one.severity}<//>
      ${
        onPick && one.line
          ? html`<button type="button"
            onClick=${() => onPick(one)}>${withPlace(one)} <small>Line ${one.line}</small></button>`
          : html`<span>${withPlace(one)}</span>`
      }
    </li>
  `;
  return diagnostics.length > 0 && html`<ul class="bench-diagnostics">${diagnostics.map(item)}</ul>`;
}

function summary(answer) {
  const errors = errorsIn(answer).length;
  const warnings = answer.diagnostics.length - errors;
  return (
    [errors && counted(errors, "error"), warnings && counted(warnings, "warning")].filter(Boolean).join(", ") ||
    "No problems"
  );
}

export function Problems({ check: { answer, last, error, reload }, onPick }) {
  return html`
    <section class="bench-problems" aria-label="Problems" tabindex="0">
      <div class="row">
        <span role="status" class=${error ? "field-error" : "muted"}>
          ${error ? `Not checked. ${error.message}` : answer ? summary(answer) : "Checking…"}
        </span>
        ${error && html`<${Button} kind="quiet" onClick=${reload}>Check again<//>`}
      </div>
      <div inert=${!answer}>${last && html`<${DiagnosticList} diagnostics=${last.diagnostics}
        onPick=${onPick} />`}</div>
    </section>
  `;
}
