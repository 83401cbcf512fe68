// One thread in the list: who, what, and why it needs attention.

import { html } from "../../vendor/preact.js";
import { SPEAKERS } from "../conversation/speakers.js";
import { address } from "../ui/address.js";
import { Moment, shortId } from "../ui/format.js";
import { Reasons, Remedies, whoOf } from "./reasons.js";

export function Row({ thread, onChange }) {
  const { id, user, external_id, last_role, last_text, draft_title } = thread;
  const who = whoOf(thread);
  const ids = [...new Set([user.id, external_id])].filter((one) => one && one !== who);
  return html`
    <li class="inbox-row" data-id=${id}>
      <div class="inbox-who">
        <a class="clipped" href=${address(["inbox", id])} title=${who}><bdi>${who}</bdi></a>
        <div class="inbox-ids">${ids.map((one) => html`<small class="clipped"><bdi>${one}</bdi></small>`)}</div>
      </div>
      <div class="inbox-what">
        <p class="clipped">
          <strong><bdi>${thread.task_title}</bdi></strong>${draft_title && html` · <bdi>${draft_title}</bdi>`}
        </p>
        <p class="clipped muted">
          ${last_text ? html`${SPEAKERS[last_role]}: <bdi>${last_text}</bdi>` : "Nothing has been written"}
        </p>
        <${Reasons} thread=${thread} />
        <${Remedies} thread=${thread} kind="chip" onChange=${onChange} />
      </div>
      <small class="inbox-when"><${Moment} at=${thread.updated_at} /> <code>${shortId(id)}</code></small>
    </li>
  `;
}
