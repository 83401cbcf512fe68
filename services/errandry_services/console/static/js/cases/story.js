// A case for people: what was said, what is expected, and how a run of it went.

import { html } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { SPEAKERS } from "../conversation/speakers.js";
import { counted, words } from "../ui/format.js";
import { Badge, Pairs, Prose } from "../ui/notices.js";
import { checksOf, KINDS, wording } from "./expectations.js";
import { explain, textOf } from "./words.js";

const SHOWN = 4;
const MEASURES = { outcome: "Reply", text: "Wording", facts: "Fact", missing: "Missing facts", arguments: "Argument" };

const pairsOf = (values) => Object.entries(values ?? {}).map(([name, value]) => [name, asText(value)]);

export function Message({ message }) {
  const { role, title, draft, tool, action, status } = message;
  const deed = action ? `chose “${words(action)}”` : role === "tool" ? status : tool && `proposed ${tool}`;
  return html`
    <div class="case-message ${role}">
      <small>${SPEAKERS[role]} ${deed}</small>
      <${Prose}>${textOf(message)}<//>
      ${draft && html`
        <div class="case-draft">${title && html`<strong dir="auto">${title}</strong>`}<${Prose}>${draft}<//></div>
      `}
      <${Pairs} pairs=${pairsOf(message.arguments)} />
    </div>
  `;
}

export function Said({ content, messages = content.messages }) {
  const list = (some) =>
    html`<div class="case-messages">${some.map((one) => html`<${Message} message=${one} />`)}</div>`;
  const earlier = messages.slice(0, -SHOWN);
  const shown = (text) => (text.includes(";base64,") ? "An image" : text);
  const inputs = pairsOf(content.inputs).map(([name, text]) => [words(name), shown(text)]);
  return html`
    <${Pairs} pairs=${[["User", content.user?.name], ...inputs, ["Summary", content.summary]]} />
    ${earlier.length > 0 &&
    html`<details><summary>${counted(earlier.length, "earlier message")}</summary>${list(earlier)}</details>`}
    ${messages.length > 0 && list(messages.slice(-SHOWN))}
  `;
}

export const Expected = ({ expect }) => html`
  <ul class="case-expected">
    ${checksOf(expect).map(
      (check) => html`<li>${KINDS[check.kind].label} <strong dir="auto">${wording(check)}</strong></li>`,
    )}
  </ul>
`;

export const Reply = ({ reply }) =>
  html`<${Message} message=${{ ...reply, role: "assistant", text: reply.message }} />`;

const Check = ({ check }) => html`
  <li>
    <${Badge} tone=${check.passed ? "good" : "bad"}>${check.passed ? "Met" : "Not met"}<//>
    <div>
      <span class="muted">${MEASURES[check.measure] ?? words(check.measure)}:</span> <bdi>${check.expected}</bdi>
      ${!check.passed && html`<div><span class="muted">Instead:</span> <strong><bdi>${check.got}</bdi></strong></div>`}
    </div>
  </li>
`;

export function Result({ result: { checks, reply, error } }) {
  const cause = error?.code === "invalid_case" ? "This case does not fit the task." : "There was no usable reply.";
  return html`
    ${error && html`<p class="warning prose">${cause} ${explain(error)}</p>`}
    ${checks.length > 0 &&
    html`<ul class="case-checks">${checks.map((check) => html`<${Check} check=${check} />`)}</ul>`}
    ${reply && html`<${Reply} reply=${reply} />`}
  `;
}
