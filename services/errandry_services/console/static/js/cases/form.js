// The fields of a case: its name, its last message, and its checks.

import { html, useLayoutEffect, useRef } from "../../vendor/preact.js";
import { Button, Field } from "../ui/controls.js";
import { checksOf, expectOf, KINDS, OUTCOMES } from "./expectations.js";
import { Reply, Said } from "./story.js";
import { isUnnamed, textOf } from "./words.js";

const OUTCOME_OPTIONS = Object.entries(OUTCOMES).map(([value, label]) => ({ value, label }));
const HINTS = { names: "With commas between them. Leave it empty for none." };

const isTyped = (message) => message.role === "user" && !message.action;

export const fieldsOf = (item) => ({
  name: isUnnamed(item) ? "" : item.name,
  said: textOf(item.content.messages.at(-1)),
  checks: checksOf(item.content.expect),
});

export function contentOf({ name, said, checks }, { content }) {
  const { content: _, ...last } = content.messages.at(-1);
  const messages = isTyped(last) ? content.messages.with(-1, { ...last, text: said }) : content.messages;
  return { ...content, id: name.trim() || content.id, messages, expect: expectOf(checks, content.expect) };
}

function CheckFields({ check, onChange, onRemove }) {
  const { label, holds, hint = HINTS[holds] } = KINDS[check.kind];
  const text = { value: check.text, onValue: (text) => onChange({ ...check, text }) };
  const name = { value: check.name, onValue: (name) => onChange({ ...check, name }) };
  const options = check.kind === "outcome" ? OUTCOME_OPTIONS : undefined;
  const required = holds === "phrase" || ["tool", "language"].includes(check.kind);
  const fields = {
    nothing: () => html`<strong>${label}</strong>`,
    value: () => html`
      <${Field} label=${label} required ...${name} />
      <${Field} label="with the value" placeholder="None" ...${text} />
    `,
  };
  return html`
    <li>
      <div class="case-check-fields">
        ${fields[holds]?.() ??
        html`<${Field} label=${label} hint=${hint} options=${options} required=${required} ...${text} />`}
      </div>
      <${Button} kind="quiet" aria-label="Remove: ${label} ${check.name || check.text}" onClick=${onRemove}>Remove<//>
    </li>
  `;
}

function Checks({ checks, onChange }) {
  const [list, kind, focused] = [useRef(), useRef(), useRef()];
  const canAdd = ([name, { holds }]) => ["phrase", "value"].includes(holds) || !checks.some((one) => one.kind === name);
  useLayoutEffect(() => {
    if (focused.current === "added") list.current.lastElementChild.querySelector("input, select, button").focus();
    else if (focused.current) kind.current.focus();
    focused.current = undefined;
  });
  function change(next, focus) {
    focused.current = focus;
    onChange(next);
  }
  function add() {
    const { value } = kind.current;
    change([...checks, { kind: value, name: "", text: value === "outcome" ? "draft" : "" }], "added");
  }
  const option = ([value, { label }]) => html`<option key=${value} value=${value}>${label} …</option>`;
  const fields = (check, index) => html`
    <${CheckFields} check=${check} onChange=${(next) => change(checks.with(index, next))}
      onRemove=${() => change(checks.toSpliced(index, 1), "removed")} />
  `;
  return html`
    <ul class="case-check-list" ref=${list}>${checks.map(fields)}</ul>
    <div class="case-add">
      <select aria-label="Kind of check to add" ref=${kind}>
        ${Object.entries(KINDS).filter(canAdd).map(option)}
      </select>
      <${Button} onClick=${add}>Add check<//>
    </div>
  `;
}

export function CaseForm({ item, fields, onChange }) {
  const { content } = item;
  const set = (name) => (value) => onChange({ ...fields, [name]: value });
  const typed = isTyped(content.messages.at(-1));
  const { "x-reply": reply, "x-feedback": feedback, "x-notes": notes } = content;
  return html`
    <${Field} label="Name" maxlength="200" required=${!isUnnamed(item)} placeholder="What this case is about"
      value=${fields.name} onValue=${set("name")} />
    <div class="columns">
      <section class="stack">
        <h3>What was said</h3>
        <${Said} content=${content} messages=${typed ? content.messages.slice(0, -1) : content.messages} />
        ${typed &&
        html`<${Field} label="The user says" rows="2" required value=${fields.said} onValue=${set("said")} />`}
        ${(reply?.message || reply?.draft) && html`<h3>The reply at the time</h3><${Reply} reply=${reply} />`}
        ${feedback?.comment && html`<p class="warning prose">The user commented: ${feedback.comment}</p>`}
        ${Array.isArray(notes) && notes.map((note) => html`<p class="warning">${String(note)}</p>`)}
      </section>
      <section class="stack">
        <h3>What should happen</h3>
        <${Checks} checks=${fields.checks} onChange=${set("checks")} />
      </section>
    </div>
  `;
}
