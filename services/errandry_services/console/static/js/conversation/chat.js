// The chat pane: how the conversation stands, its transcript, and the box to write in.

import { html, useRef, useState } from "../../vendor/preact.js";
import { useFocusFallback } from "../ui/focus.js";
import { Alert } from "../ui/notices.js";
import { useAttachments } from "./attachments.js";
import { Composer } from "./composer.js";
import { useScroller } from "./scrolling.js";
import { Transcript } from "./transcript.js";

const PAUSED = {
  user: "The assistant is paused. Your messages are kept for a colleague to answer.",
  agent: "The assistant is paused, and does not answer the user.",
};

/** `role` is whom the person writes as: "user" or "agent". `onShowDraft` is told when they pick a draft's version. */
export const Chat = ({ conversation, role = "user", ...rest }) =>
  conversation.record && html`<${Pane} key=${conversation.id} conversation=${conversation} role=${role} ...${rest} />`;

function Pane({ conversation, role, turnTools, onShowDraft }) {
  const { record, task, error, connected } = conversation;
  const [pane, scroller] = [useRef(), useScroller()];
  const keptAs = `conversation/${conversation.id}/${role}`;
  const attachments = useAttachments(`${keptAs}/files`);
  // A read that may yet succeed is tried again, as the stream is.
  const isOffline = error ? error.transient : !connected;
  const [isOver, setOver] = useState(false);

  useFocusFallback(pane, () => {
    // On a touch screen, the box's focus would bring up the keyboard.
    if (matchMedia("(hover: hover)").matches) pane.current.querySelector(".composer textarea").focus();
  });

  // Entries that are not drawn again still hold an earlier `onVersion`.
  const showDraft = useRef();
  showDraft.current = onShowDraft;
  function onVersion(version) {
    conversation.showVersion(version);
    showDraft.current?.();
  }
  function drag(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") attachments.add(event.dataTransfer.files);
  }

  return html`
    <section class="pane chat ${isOver ? "dropping" : ""}" aria-label="Chat" ref=${pane}
      onDragOver=${drag} onDragLeave=${drag} onDrop=${drag}>
      ${task.tasks.length > 0 &&
      record.current_task &&
      html`<p class="chat-serving">
        Serving now: <strong dir="auto">${conversation.titleOf(record.current_task)}</strong>
      </p>`}
      <${Transcript} ...${{ conversation, role, scroller, turnTools, onVersion }} />
      <div class="foot stack">
        <${Alert} error=${!isOffline && error} />
        ${isOffline && html`<p class="warning" role="status">The connection is lost. Reconnecting…</p>`}
        ${record.paused && html`<p class="warning" role="status">${PAUSED[role]}</p>`}
        <${Composer} ...${{ conversation, role, keptAs, attachments }} onSend=${scroller.toEnd} />
      </div>
    </section>
  `;
}
