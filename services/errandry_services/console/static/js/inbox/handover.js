// Taking a thread over from the assistant, and handing it back.

import { html, useState } from "../../vendor/preact.js";
import { get, patch, path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { Alert } from "../ui/notices.js";

const HANDED_BACK = "A colleague has handed the conversation back. Answer what the user wrote since the last reply.";

/** Messages that came during a pause start no turn when it ends. But a turn that waits for its end reads them. */
async function awaitsReply(conversation) {
  const { active_turn_id: nextTurn } = await get(path`conversations/${conversation.id}`);
  const last = conversation.messages.findLast(({ role }) => ["user", "agent", "assistant"].includes(role));
  return !nextTurn && last?.role === "user";
}

export function Handover({ conversation, onChange }) {
  const { id, record } = conversation;
  const [asking, setAsking] = useState(false);
  const action = useAction(async (paused, { answer } = {}) => {
    if (!paused && !asking && (await awaitsReply(conversation))) return setAsking(true);
    await patch(path`conversations/${id}`, { paused });
    if (answer) await post(path`conversations/${id}/messages`, { role: "event", text: HANDED_BACK });
    conversation.refresh();
    await onChange();
    setAsking(false);
  });
  const toggle = () => action.run(!record.paused);
  return html`
    ${!asking && html`<${Alert} error=${action.error} />`}
    <${Button} kind="primary" busy=${action.busy} onClick=${toggle}>${record.paused ? "Hand back" : "Take over"}<//>
    ${asking &&
    html`
      <${Dialog} title="The user's last message has no reply" onClose=${() => setAsking(false)}>
        <p>The assistant can answer it now. Otherwise it stays silent until the user writes again.</p>
        <${Alert} error=${action.error} />
        <div class="row">
          <${Button} kind="primary" busy=${action.busy} onClick=${() => action.run(false, { answer: true })}>Hand back and answer<//>
          <${Button} busy=${action.busy} onClick=${() => action.run(false)}>Only hand back<//>
          <${Button} onClick=${() => setAsking(false)}>Cancel<//>
        </div>
      <//>
    `}
  `;
}
