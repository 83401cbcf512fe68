// One conversation: the chat beside the draft, or on a narrow screen one of them at a time.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { Chat } from "../conversation/chat.js";
import { Draft } from "../conversation/draft.js";
import { Facts } from "../conversation/facts.js";
import { Path } from "../conversation/path.js";
import { useConversation } from "../conversation/state.js";
import { address } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { Alert, Heading } from "../ui/notices.js";

const PANES = { chat: "Chat", draft: "Draft" };

export function Page({ id }) {
  const conversation = useConversation(id);
  const { record, task, error } = conversation;
  const [front, setFront] = useState("chat");
  const panes = useRef();
  useLayoutEffect(() => {
    // On a touch screen, the keyboard would cover what the person has come to read.
    if (matchMedia("(hover: hover)").matches) panes.current?.querySelector(".composer textarea").focus();
  }, [Boolean(record)]);
  useLayoutEffect(() => {
    if (front === "draft" && document.activeElement.closest(".chat")) panes.current.querySelector(".paper").focus();
  }, [front]);

  if (!record) {
    return html`
      <div class="page slim">
        <${Heading} title="Conversation" />
        ${error
          ? html`<${Alert} error=${error} /><a href="#/">Go to the playground</a>`
          : html`<p class="loading muted" role="status">Loading…</p>`}
      </div>
    `;
  }
  const tab = ([pane, label]) =>
    html`<${Button} aria-pressed=${front === pane} onClick=${() => setFront(pane)}>${label}<//>`;
  return html`
    <div class="workspace">
      <${Heading} title=${task.title}>
        <a href=${address(["inbox", id])}>Inspect</a>
        <a href=${address([record.trial ? "workbench" : "tasks", task.name])}>Start again</a>
      <//>
      <${Path} conversation=${conversation} />
      <div class="switch" role="group" aria-label="Pane">${Object.entries(PANES).map(tab)}</div>
      <div class="panes" data-front=${front} ref=${panes}>
        <${Chat} conversation=${conversation} role="user" onShowDraft=${() => setFront("draft")} />
        <${Draft} conversation=${conversation}><${Facts} conversation=${conversation} /><//>
      </div>
    </div>
  `;
}
