// Taking a thread over from the assistant, and handing it back.

import { html, useEffect, useState } from "../../vendor/preact.js";
import { patch, path } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { Alert } from "../ui/notices.js";

/** Messages that came during a pause start no turn when it ends, unless that is asked for. */
const awaitsReply = ({ messages }) =>
  messages.findLast(({ role }) => ["user", "agent", "assistant"].includes(role))?.role === "user";

export function Handover({ conversation, onChange }) {
  const { id, record } = conversation;
  const [asking, setAsking] = useState(false);
  const action = useAction(async (changes) => {
    await patch(path`conversations/${id}`, changes);
    conversation.refresh();
    await onChange();
    setAsking(false);
  });
  const toggle = () =>
    record.paused && awaitsReply(conversation) ? setAsking(true) : action.run({ paused: !record.paused });
  // A colleague may hand it back while the question is open.
  useEffect(() => setAsking(false), [record.paused]);

  const choice = (label, reply) => html`
    <${Button} kind=${reply ? "primary" : undefined} busy=${action.busy}
      onClick=${() => action.run({ paused: false, reply })}>${label}<//>
  `;
  return html`
    ${!asking && html`<${Alert} error=${action.error} />`}
    <${Button} kind="primary" busy=${action.busy} onClick=${toggle}>${record.paused ? "Hand back" : "Take over"}<//>
    ${asking &&
    html`
      <${Dialog} title="The user's last message has no reply" onClose=${() => setAsking(false)}>
        <p>The assistant can answer it now. Otherwise it may go unanswered until the user writes again.</p>
        <${Alert} error=${action.error} />
        <div class="row">
          ${choice("Hand back and answer", true)} ${choice("Only hand back", false)}
          <${Button} onClick=${() => setAsking(false)}>Cancel<//>
        </div>
      <//>
    `}
  `;
}
