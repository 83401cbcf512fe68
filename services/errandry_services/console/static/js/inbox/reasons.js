// Why a thread needs attention, and what a colleague can do about a failure or a complaint.

import { html } from "../../vendor/preact.js";
import { path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { shortId, words } from "../ui/format.js";
import { Alert, Badge } from "../ui/notices.js";

const waiting = ({ tool, approver }) => `${words(tool)} (for ${approver === "staff" ? "staff" : "the user"} to decide)`;

/** `about` gets the thread's field of the reason's name. An error's detail is for an operator, and is in the chat. */
const REASONS = {
  consent: { label: "Waits for consent", tone: "warn", about: waiting },
  unknown_outcome: { label: "Outcome unknown", tone: "warn", about: (call) => words(call.tool) },
  failed: { label: "Failed", tone: "bad", about: ({ error }) => words(error.code) },
  rated_down: { label: "Rated down", tone: "bad", about: ({ comment }) => comment },
  paused: { label: "Paused", tone: "busy" },
};

export const whoOf = ({ id, user, external_id }) =>
  user.name || user.id || external_id || `Conversation ${shortId(id)}`;

export const ReasonBadge = ({ reason }) =>
  html`<${Badge} tone=${REASONS[reason]?.tone}>${REASONS[reason]?.label ?? words(reason)}<//>`;

export function Reasons({ thread }) {
  const line = (reason) => html`
    <p key=${reason} class="inbox-reason">
      <${ReasonBadge} reason=${reason} /> <span dir="auto">${REASONS[reason]?.about?.(thread[reason])}</span>
    </p>
  `;
  return thread.reasons.map(line);
}

/** `onChange` reads the thread again, also after a refusal, which means that someone else has changed it. */
export function Remedies({ thread, kind, onChange }) {
  const { id, failed, rated_down: complaint, paused } = thread;
  const action = useAction((change) => change().finally(onChange));
  const retry = () => post(path`turns/${failed.turn_id}/retry`);
  const finish = () =>
    post(path`threads/${id}/done`, { turn_ids: [failed, complaint].filter(Boolean).map((seen) => seen.turn_id) });
  const button = (label, change) => html`
    <${Button} kind=${kind} busy=${action.busy} aria-label="${label}: ${whoOf(thread)}"
      onClick=${() => action.run(change)}>${label}<//>
  `;
  if (!failed && !complaint) return null;
  // No turn runs during a pause.
  return html`
    <div class="row inbox-remedies">
      ${failed?.can_retry && !paused && button("Retry", retry)} ${button("Mark as done", finish)}
      <${Alert} error=${action.error} />
    </div>
  `;
}
