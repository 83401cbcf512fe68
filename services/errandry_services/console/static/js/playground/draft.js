// The right pane: the draft as it streams, and its versions.

import { el, fill, isAtEnd, keyedChildren, setText } from "../dom.js";
import { alertLine, button, empty, handler, prose, sourceList, valueList } from "../widgets.js";
import { actionBar } from "./actions.js";
import { draftEditor } from "./editor.js";

export function draftPane(conversation) {
  let chosen = null; // An earlier version that the user is looking at.
  let editing = null;
  let known = 0;

  const shownVersion = () => conversation.drafts.get(chosen) ?? conversation.latestDraft;
  const alert = alertLine();
  const actions = actionBar(conversation);
  const versions = el("select", { "aria-label": "Version", onchange: () => showVersion(Number(versions.value)) });
  const writing = el("span.progress", "Writing");
  const edit = button("Edit", () => setEditing(shownVersion()), "quiet");
  const copy = button("Copy", handler(alert, copyText), "quiet");
  const tools = el("div.row", versions, navigator.clipboard && copy, edit);
  const body = el("div.paper", { tabindex: 0, role: "group", "aria-label": "Text of the draft" });
  const showBody = keyedChildren(body);

  async function copyText() {
    await navigator.clipboard.writeText(shownVersion().text);
    fill(copy, "Copied");
    setTimeout(() => fill(copy, "Copy"), 1500);
  }

  function showVersion(version) {
    chosen = version;
    update();
  }

  function setEditing(draft) {
    editing = draft;
    chosen = null;
    update();
    (draft ? body.querySelector("textarea") : edit).focus();
  }

  function content(streaming) {
    if (editing) return { key: "editor", build: () => draftEditor(conversation, editing, () => setEditing(null)) };
    const draft = streaming ?? shownVersion();
    if (!draft) return { key: "none", build: () => empty("No draft yet", "It appears here as it is written.") };
    const build = () =>
      el(
        "article.sheet",
        el("h3.title", { dir: "auto" }),
        prose(""),
        valueList("Data", draft.data),
        sourceList(draft.sources ?? []),
      );
    const write = (node) => {
      setText(node.querySelector(".title"), draft.title ?? "");
      setText(node.querySelector(".prose"), draft.text);
    };
    return { key: draft.version ?? "streaming", build, update: write };
  }

  function update() {
    const { drafts, streamingDraft } = conversation;
    if (drafts.size !== known) {
      known = drafts.size;
      chosen = null;
      const option = ({ version, author }) =>
        el("option", { value: version }, `Version ${version}${author === "user" ? ", edited" : ""}`);
      fill(versions, [...drafts.values()].sort((a, b) => b.version - a.version).map(option));
    }
    versions.value = shownVersion()?.version;
    writing.hidden = !streamingDraft;
    tools.hidden = Boolean(streamingDraft || editing || !drafts.size);
    actions.node.hidden = Boolean(editing);
    actions.update();
    const wasAtEnd = isAtEnd(body);
    const { facts } = conversation;
    const collected = Object.keys(facts).length > 0 && !streamingDraft && !editing;
    const factList = { key: JSON.stringify(facts), build: () => el("div.sheet", valueList("Facts", facts)) };
    showBody(collected ? [content(streamingDraft), factList] : [content(streamingDraft)]);
    if (streamingDraft && !editing && wasAtEnd) body.scrollTo(0, body.scrollHeight);
  }

  const head = el("div.head.row.spread", el("h2", "Draft"), writing, tools);
  const node = el("section.pane.draft", { "aria-label": "Draft" }, head, alert, body, actions.node);
  return { node, update, showVersion };
}
