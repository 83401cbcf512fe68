// The messages that a thread will get later, each of which can be cancelled.

import { html, useEffect, useRef, useState } from "../../vendor/preact.js";
import { Problem } from "../api/problems.js";
import { all, path, remove } from "../api/requests.js";
import { Button } from "../ui/controls.js";
import { Confirmation } from "../ui/dialog.js";
import { Moment, words } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Prose } from "../ui/notices.js";

const POLL_MS = 10_000;
const SENDERS = { user: "As the user", event: "To the assistant", agent: "To the user, as a colleague" };

/** A reminder's message is written for the model, with the user's words in it as one JSON string. */
const textOf = ({ message, approval_id }) =>
  approval_id ? JSON.parse(/".*"/.exec(message.text)[0]) : message.text || words(message.action ?? "");

/** Those that have failed stay, since someone may be waiting for their message. */
async function read(id) {
  const lists = ["waiting", "failed"].map((status) => all("schedules", { conversation_id: id, status }));
  const [waiting, failed] = await Promise.all(lists);
  return [...waiting.sort((one, other) => new Date(one.next_at) - new Date(other.next_at)), ...failed];
}

export function Schedules({ id }) {
  const schedules = useLoad(() => read(id), [id], { every: POLL_MS });
  const [doomed, setDoomed] = useState();
  const heading = useRef();

  async function cancel() {
    try {
      await remove(path`schedules/${doomed.id}`);
    } catch (error) {
      if (error.code !== "schedule_not_found") throw error; // Someone else has cancelled it.
    }
    await schedules.reload();
  }
  // The button that opened the dialog goes with its schedule.
  useEffect(() => {
    if (doomed === null && document.activeElement === document.body) heading.current.focus();
  }, [doomed]);

  const item = (one) => html`<${Item} key=${one.id} schedule=${one} onCancel=${() => setDoomed(one)} />`;
  return html`
    <section class="stack">
      <h2 tabindex="-1" ref=${heading}>Schedules</h2>
      <${Loaded} from=${schedules}>
        ${(found) =>
          found.length
            ? html`<ul class="stack thread-items" aria-label="Schedules">${found.map(item)}</ul>`
            : html`<p class="muted">Nothing is scheduled.</p>`}
      <//>
      ${doomed &&
      html`
        <${Confirmation} title="Stop this schedule?" confirm="Stop it" onConfirm=${cancel}
          onClose=${() => setDoomed(null)}>
          <${Prose}>${textOf(doomed)}<//>
          <p>This will not be sent${doomed.cron ? " any more" : ""}. What has been sent stays.</p>
        <//>
      `}
    </section>
  `;
}

function Item({ schedule, onCancel }) {
  const { status, next_at, last_at, cron, timezone, cancel_on_reply, message, approval_id, error } = schedule;
  const notes = [
    approval_id ? "A reminder that the user asked for" : SENDERS[message.role],
    cron && `Repeats: ${cron} (${timezone})`,
    cancel_on_reply && "Ends if the user writes",
  ];
  return html`
    <li>
      <div class="row spread">
        <strong>${status === "failed" && "Not sent on "}<${Moment} at=${next_at ?? last_at} /></strong>
        ${status === "waiting" && html`<${Button} kind="quiet" onClick=${onCancel}>Cancel schedule<//>`}
      </div>
      <${Prose}>${textOf(schedule)}<//>
      <small>${notes.filter(Boolean).join(" · ")}</small>
      ${error && html`<p class="warning">${new Problem(error).message}</p>`}
    </li>
  `;
}
