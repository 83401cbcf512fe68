// The form in which a pending call is edited, approved or denied.

import { html, useState } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { Button, Checkbox, Field } from "../ui/controls.js";
import { Moment, words } from "../ui/format.js";
import { useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";
import { fieldsOf, fieldValue, valuesOf } from "./fields.js";
import { inWords } from "./refusal.js";
import { unseenWarning } from "./unseen.js";

const SHORT_CHARS = 16;

const leaves = (fields) => fields.flatMap((field) => (field.parts ? leaves(field.parts) : [field]));

function reading(field, edits) {
  try {
    return { value: fieldValue(field, edits) };
  } catch (error) {
    return { error: error.message };
  }
}

/** `action.run(route, body)` sends the decision. */
export function DecisionForm({ approval, keptAs, action }) {
  const [edits, setEdits] = useKept(`${keptAs}edits`, {});
  const [reason, setReason] = useKept(`${keptAs}reason`, "");
  const [remember, setRemember] = useState(false);
  const [hadReason] = useState(Boolean(reason));
  const [tried, setTried] = useState(false);
  const fields = fieldsOf(approval.parameters, approval.arguments).filter(({ name }) => !approval.bound.includes(name));
  const wrong = leaves(fields).filter((field) => reading(field, edits).error);
  const decide = (body) => action.run("decision", { ...body, reason: reason.trim() || undefined });

  function approve() {
    setTried(wrong.length > 0);
    if (wrong.length) return;
    const edited = Object.keys(edits).length ? valuesOf(fields, edits) : undefined;
    decide({ decision: "approve", arguments: edited, remember });
  }

  function editor(field) {
    const text = edits[field.id] ?? field.shown;
    const { value, error } = reading(field, edits);
    const isReread = field.isNumber && value != null && asText(value) !== text;
    const notes = [isReread && `Read as ${asText(value)}.`, field.schema.description, field.hint];
    const hint = [...notes, !field.required && field.value === undefined && "(optional)"].filter(Boolean).join(" ");
    const onValue = (typed) => setEdits((old) => ({ ...old, [field.id]: typed === field.shown ? undefined : typed }));
    const kind = field.options ? { options: field.options } : textControl(field.shown);
    return html`<${Field} label=${field.label} hint=${hint} error=${(tried && error) || unseenWarning(text)}
      value=${text} onValue=${onValue} ...${kind} />`;
  }

  function fixed(name) {
    const text = asText(approval.arguments[name]) ?? "";
    return html`<${Field} label=${words(name)} hint="Fixed: Errandry filled it in." error=${unseenWarning(text)}
      value=${text} readonly ...${textControl(text)} />`;
  }

  const controls = [...approval.bound.map(fixed), ...leaves(fields).map(editor)];
  const toCorrect = tried && wrong.map(({ label }) => label).join(", ");
  const refusal = toCorrect ? `Not approved yet. Correct ${toCorrect}.` : inWords(action.error, leaves(fields));
  // Plain buttons and no form, so that Enter in a field approves nothing.
  return html`
    <div class="arguments">${controls.length ? controls : html`<p class="muted">No arguments.</p>`}</div>
    <details open=${hadReason}>
      <summary>More options</summary>
      <div class="stack">
        <${Field} label="Reason" hint="The model is told the reason for a denial." maxlength="10000"
          value=${reason} onValue=${setReason} />
        <${Checkbox} label="Also approve this tool's later calls in this conversation"
          checked=${remember} onValue=${setRemember} />
      </div>
    </details>
    <${Alert} error=${refusal} />
    <div class="row">
      <${Button} kind="primary" busy=${action.busy} onClick=${approve}>
        ${approval.approver === "staff" ? "Approve as staff" : "Approve"}
      <//>
      <${Button} busy=${action.busy} onClick=${() => decide({ decision: "deny" })}>Deny<//>
      <small>Expires <${Moment} at=${approval.expires_at} /></small>
    </div>
  `;
}

const textControl = (text) => ({
  class: text.length > SHORT_CHARS ? "wide" : "",
  spellcheck: false,
  // For browsers that do not fit a text area to its content.
  rows: text.split("\n").reduce((sum, line) => sum + 1 + Math.floor(line.length / (2 * SHORT_CHARS)), 0),
});
