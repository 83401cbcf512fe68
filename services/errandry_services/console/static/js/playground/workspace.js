// One conversation: the chat beside the draft, or on a narrow screen one of them at a time.

import { el, setText } from "../dom.js";
import { alertLine, button, heading } from "../widgets.js";
import { chatPane } from "./chat.js";
import { Conversation } from "./conversation.js";
import { draftPane } from "./draft.js";
import { pathTrail } from "./path.js";
import { taskAddress } from "./picker.js";

export async function workspaceView({ name: id, key, signal }) {
  const conversation = new Conversation(id, signal);
  await conversation.open();

  const draft = draftPane(conversation);
  const chat = chatPane(conversation, (version) => {
    draft.showVersion(version);
    bringForward("draft");
  });
  const path = pathTrail(conversation);
  const panes = el("div.panes", chat.node, draft.node);
  const switches = {
    chat: button("Chat", () => bringForward("chat")),
    draft: button("Draft", () => bringForward("draft")),
  };
  const error = alertLine();
  const connection = el("p.warning", { role: "status" });

  function bringForward(pane) {
    panes.dataset.front = pane;
    for (const [name, control] of Object.entries(switches)) control.setAttribute("aria-pressed", name === pane);
  }

  function update() {
    for (const part of [chat, draft, path]) part.update();
    setText(error, conversation.error?.message ?? "");
    setText(connection, conversation.connected || conversation.error ? "" : "The connection is lost. Reconnecting…");
  }

  conversation.addEventListener("change", update);
  bringForward("chat");
  update();
  return el(
    "div.workspace",
    heading(
      conversation.task.title,
      key.scopes.includes("admin") && el("a", { href: `#/conversations/${id}` }, "Inspect"),
      el("a", { href: taskAddress(conversation.task.name) }, "Start again"),
    ),
    error,
    connection,
    path.node,
    el("div.switch", { role: "group", "aria-label": "Pane" }, switches.chat, switches.draft),
    panes,
  );
}
