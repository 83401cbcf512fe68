// What is known of a thread and its user.

import { html } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { get } from "../api/requests.js";
import { address } from "../ui/address.js";
import { languageName, Moment, words } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Pairs } from "../ui/notices.js";
import { ReasonBadge } from "./reasons.js";

const OTHERS_SHOWN = 5;

export function About({ record }) {
  const { id, task, task_version: version, external_id, language, created_at } = record;
  const pairs = [
    ["Id", html`<code>${id}</code>`],
    ["External id", external_id],
    ["Task", html`${task}, version <code title=${version}>${version.slice(0, 8)}</code>`],
    ["Language", language && languageName(language)],
    ["Started", html`<${Moment} at=${created_at} />`],
  ];
  return html`
    <${Values} title="User" values=${record.user} name=${words} />
    <section class="stack">
      <h2>Conversation</h2>
      <${Pairs} pairs=${pairs} />
      <p><a href=${address(["chat", id])}>Open in the playground</a>, to write as the user.</p>
    </section>
    <${Values} title="Metadata" values=${record.metadata} name=${String} />
  `;
}

function Values({ title, values, name }) {
  const pairs = Object.entries(values).map(([key, value]) => [name(key), asText(value)]);
  return pairs.length > 0 && html`<section class="stack"><h2>${title}</h2><${Pairs} pairs=${pairs} /></section>`;
}

export function OtherThreads({ id, userId }) {
  const threads = useLoad(() => get("threads", { user_id: userId, limit: OTHERS_SHOWN + 1 }), [userId]);
  const item = (thread) => html`
    <li key=${thread.id}>
      <a class="clipped" href=${address(["inbox", thread.id])}>
        <bdi>${thread.task_title}</bdi>${thread.draft_title && html` · <bdi>${thread.draft_title}</bdi>`}
      </a>
      <div class="row">
        <small><${Moment} at=${thread.updated_at} /></small>
        ${thread.reasons.map((reason) => html`<${ReasonBadge} reason=${reason} />`)}
      </div>
    </li>
  `;
  function list({ items, next }) {
    const others = items.filter((thread) => thread.id !== id);
    if (!others.length) return html`<p class="muted">There are none.</p>`;
    return html`
      <ul class="stack thread-items" aria-label="Other threads">${others.map(item)}</ul>
      ${next && html`<p><a href=${address(["inbox"], { state: "all", user_id: userId })}>Show all of them</a></p>`}
    `;
  }
  return html`
    <section class="stack"><h2>This user's other threads</h2><${Loaded} from=${threads}>${list}<//></section>
  `;
}
