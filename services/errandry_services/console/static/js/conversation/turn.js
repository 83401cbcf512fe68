// A turn in the chat: while it is written, what it said or why it broke off, and the call that it proposed.

import { html, useMemo } from "../../vendor/preact.js";
import { ApprovalCard } from "../approvals/card.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { clock } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Alert, Badge, Prose } from "../ui/notices.js";
import { DraftChip, Entry } from "./entry.js";
import { GivenRating, Rating } from "./rating.js";
import { SourceList } from "./sources.js";

export function TurnEntries({ conversation, role, turn, wait, turnTools, onVersion }) {
  // Preact skips a node that it has drawn before, so streaming does not redraw the turns above.
  const { paused } = conversation.record;
  const { entries, rating } = useMemo(() => ended(conversation, role, turn, onVersion), [turn, paused]);
  if (!turn.ended_at) return html`<${Writing} turn=${turn} live=${conversation.live(turn.id)} wait=${wait} />`;
  return html`${entries}${(rating || turnTools) && html`<div class="turn-tools">${rating}${turnTools?.(turn)}</div>`}`;
}

function ended(conversation, role, turn, onVersion) {
  const { message, draft, approval } = turn;
  const hasSaid = Boolean(message || draft);
  const forStaff = approval?.approver === "staff" && approval.explanation;
  const entries = html`
    ${turn.status !== "completed" && html`<${Broken} conversation=${conversation} turn=${turn} />`}
    ${hasSaid &&
    html`<${Entry} from="assistant">
      ${message && html`<${Markdown} text=${message} />`}
      <${SourceList} sources=${turn.sources} />
      <${DraftChip} version=${draft?.version} onVersion=${onVersion} />
    <//>`}
    ${forStaff && html`<${Entry} from="assistant"><strong>For staff only</strong><${Markdown} text=${forStaff} /><//>`}
    ${approval && html`<${ApprovalCard} approval=${approval} onChange=${() => conversation.refresh(turn.id)} />`}
  `;
  // A turn has one rating, and it is the user's.
  if (role !== "user") return { entries, rating: turn.feedback && html`<${GivenRating} ...${turn.feedback} />` };
  return { entries, rating: hasSaid && html`<${Rating} conversation=${conversation} turn=${turn} />` };
}

const Writing = ({ turn, live, wait }) => html`
  <${Entry} from="assistant" aria-busy="true">
    ${live.message && html`<${Markdown} text=${live.message} />`}
    <p class="progress">${progress(turn, live, wait)}</p>
    ${live.waiting && html`<${Cause} detail=${live.waiting.detail} code=${live.waiting.reason} />`}
  <//>
`;

/** The API's own words, which name settings and addresses. */
const Cause = ({ detail, code }) =>
  html`<details><summary>Details for your admin</summary><small>${detail} <code>${code}</code></small></details>`;

function progress(turn, { message, title, text, attempt, waiting }, wait) {
  if (waiting) return `Waiting for the model. Next try at ${clock(waiting.retry_at)}.`;
  if (turn.status === "queued" && !(message || title || text)) return wait;
  const doing = title || text ? "Writing the draft" : message ? "Writing" : "Thinking";
  return attempt > 1 ? `${doing} (started over, attempt ${attempt})` : doing;
}

function Broken({ conversation, turn: { id, status, error, partial, can_retry } }) {
  const retry = useAction(() => conversation.retry(id));
  const unfinished = [partial?.title, partial?.text].filter(Boolean).join("\n\n");
  return html`
    <${Entry} from="assistant">
      ${partial?.message && html`<${Markdown} text=${partial.message} />`}
      ${unfinished && html`<details><summary>Unfinished draft</summary><${Prose}>${unfinished}<//></details>`}
      <div class="row">
        <${Badge} status=${status === "cancelled" ? "stopped" : status} />
        ${error && html`<span>The assistant could not answer.</span>`}
      </div>
      ${error && html`<${Cause} detail=${error.detail} code=${error.code} />`}
      ${can_retry && !conversation.record.paused && html`<${Button} busy=${retry.busy} onClick=${retry.run}>Retry<//>`}
      <${Alert} error=${retry.error} />
    <//>
  `;
}
