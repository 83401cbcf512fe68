// A conversation with the text as it stands in the editor, published or not.

import { html, useEffect, useRef, useState } from "../../vendor/preact.js";
import { path, post } from "../api/requests.js";
import { SaveCase } from "../cases/save.js";
import { Chat } from "../conversation/chat.js";
import { Draft } from "../conversation/draft.js";
import { Facts } from "../conversation/facts.js";
import { StartForm } from "../conversation/start-form.js";
import { TurnDetails } from "../turns/details.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { Alert, Empty } from "../ui/notices.js";
import { createTrial, deleteTrial } from "./trials.js";

const REAL_TOOLS =
  "Tools are the real ones: a call really runs once it is approved, or at once if its tool needs no approval.";

const hasTools = ({ tools, tasks }) => tools.length + tasks.length > 0;

/** `onTrial(id)` puts another trial in place of the present one, and `onTrial()` ends it. */
export function Trial({ task, check, conversation, onTrial }) {
  if (conversation?.record)
    return html`<${Running} task=${task} check=${check} conversation=${conversation} onTrial=${onTrial} />`;
  if (conversation?.error) {
    const isGone = conversation.error.code === "conversation_not_found";
    return html`
      <div class="bench-aside">
        ${isGone
          ? html`<${Empty} title="Your last trial is gone">A trial is kept for a week at most.<//>`
          : html`<${Alert} error=${conversation.error} />`}
        <${Button} onClick=${() => onTrial()}>New trial<//>
      </div>
    `;
  }
  if (conversation || !check.last) return html`<p class="bench-scroll loading muted">Loading…</p>`;
  if (!check.last.task)
    return html`<${Empty} title="Not ready to try">Mend what is listed below the editor. You can then try the task here,
      before you publish it.<//>`;
  return html`
    <div class="bench-scroll stack">
      <p class="muted">Talk to the task as it stands in the editor. Nothing is published.</p>
      ${hasTools(check.last.task) && html`<p class="warning">${REAL_TOOLS}</p>`}
      <${StartForm} task=${check.last.task} keptAs="task/${task.name}/trial"
        create=${(given) => createTrial(task.text, given)} onStarted=${onTrial} />
    </div>
  `;
}

function Running({ task, check, conversation, onTrial }) {
  const { record } = conversation;
  const [front, setFront] = useState("chat");
  const chat = useRef();
  // The button that began this trial is gone. On a touch screen, the box's focus would bring up the keyboard.
  useEffect(() => {
    const isLost = document.activeElement === document.body;
    if (isLost && matchMedia("(hover: hover)").matches) chat.current.querySelector("textarea")?.focus();
  }, []);
  const again = useAction(async () => {
    const { id } = await createTrial(task.text, record);
    try {
      if (Object.keys(record.inputs).length)
        await post(path`conversations/${id}/messages`, { action: { name: "start" } });
    } catch (error) {
      deleteTrial(id);
      throw error;
    }
    onTrial(id);
  });
  // A version is a hash of what the text says, so a new comment does not count.
  const isOutdated = check.last && check.last.task?.version !== record.task_version;
  const view = (value, label) =>
    html`<${Button} kind="chip" aria-pressed=${front === value} onClick=${() => setFront(value)}>${label}<//>`;
  const turnTools = (turn) => html`<${TurnDetails} turn=${turn} /><${SaveCase} turn=${turn} name=${task.name} />`;
  return html`
    <div class="bench-trial">
      <div class="row">
        ${view("chat", "Chat")}${view("draft", "Draft")}
        <${Button} kind=${isOutdated ? "primary" : "quiet"} busy=${again.busy} onClick=${again.run}>Start again<//>
        <${Button} kind="quiet" onClick=${() => onTrial()}>End trial<//>
      </div>
      <div class="stack" role="status">${isOutdated && html`<p class="warning">The text has changed since this trial
        began. Start again to try it.</p>`}</div>
      <${Alert} error=${again.error} />
      ${conversation.task && hasTools(conversation.task) && html`<small>${REAL_TOOLS}</small>`}
      <${Facts} conversation=${conversation} />
    </div>
    <div class="bench-fill bench-talk" hidden=${front !== "chat"} ref=${chat}>
      <${Chat} conversation=${conversation} role="user" turnTools=${turnTools} onShowDraft=${() => setFront("draft")} />
    </div>
    <div class="bench-fill bench-talk" hidden=${front !== "draft"}><${Draft} conversation=${conversation} /></div>
  `;
}
