// The draft pane: the draft as it streams, its versions, and what can be done with the one that is shown.

import { html, useEffect, useMemo, useRef } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { address, go } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { useFocusFallback } from "../ui/focus.js";
import { Markdown } from "../ui/markdown.js";
import { Alert, Empty } from "../ui/notices.js";
import { CopyButton, DownloadButton } from "../ui/transfer.js";
import { Actions } from "./actions.js";
import { Editor, useEdit } from "./editor.js";
import { Values } from "./facts.js";
import { SourceList } from "./sources.js";
import { useScroller } from "./scrolling.js";
import { UNFINISHED, versionsOf } from "./versions.js";

const openChat = (id) => go(address(["chat", id]));

/**
 * `children` stand below the text. `onHandOff` gets the id of a conversation that an action has started. An action is a
 * message of the user's, so only that `role` is offered any.
 */
export const Draft = ({ conversation, role = "user", onHandOff = openChat, children }) =>
  conversation.record && html`<${Pane} key=${conversation.id} ...${{ conversation, role, onHandOff, children }} />`;

function Pane({ conversation, role, onHandOff, children }) {
  const { offered, current, shown } = versionsOf(conversation);
  const editing = useEdit(conversation, current);
  const streaming = conversation.streamingDraft;
  const pane = useRef();
  const scroller = useScroller(Boolean(streaming) && !editing.edit);
  const isOwn = shown?.task === conversation.serving;
  const isAtRest = shown && !streaming && !editing.edit;

  // The other versions can wait until the page is there.
  useEffect(() => void conversation.readAllDrafts(), []);
  useFocusFallback(pane, () => pane.current.querySelector(".paper").focus());

  function content() {
    if (editing.edit) return html`<${Editor} editing=${editing} />`;
    if (streaming ?? shown) return html`<${Sheet} draft=${streaming ?? shown} />`;
    return html`<${Empty} title="No draft yet">It appears here as it is written.<//>`;
  }
  return html`
    <section class="pane draft" aria-label="Draft" ref=${pane}>
      <div class="head row spread">
        <h2>Draft</h2>
        ${streaming && html`<span class="progress">Writing</span>`}
        ${isAtRest &&
        html`<${Tools} ...${{ conversation, offered, shown }} onEdit=${isOwn && (() => editing.begin(shown))} />`}
      </div>
      ${isAtRest &&
      shown !== current &&
      html`<${Standing} key=${shown.version} ...${{ conversation, shown, current }} />`}
      <div class="paper" tabindex="0" role="group" aria-label="Text of the draft" ref=${scroller.node}>
        <div class="sheet">${content()}${!streaming && !editing.edit && children}</div>
      </div>
      ${!editing.edit &&
      role === "user" &&
      html`<${Actions} conversation=${conversation} onHandOff=${onHandOff}
        draft=${isOwn && shown.version !== UNFINISHED ? shown : null} />`}
    </section>
  `;
}

const Sheet = ({ draft: { title, text, data, sources } }) => html`
  <article>
    ${title && html`<h3 class="title" dir="auto">${title}</h3>`}
    <${Markdown} text=${text} />
    <${Values} title="Data" values=${data} />
    <${SourceList} sources=${sources} />
  </article>
`;

function Tools({ conversation, offered, shown, onEdit }) {
  const whole = [shown.title, shown.text].filter(Boolean).join("\n\n");
  const option = ({ version, author, task }) => {
    const notes = [author === "user" && "edited", task !== conversation.serving && conversation.titleOf(task)];
    const label = version === UNFINISHED ? "Unfinished" : [`Version ${version}`, ...notes.filter(Boolean)].join(", ");
    return html`<option key=${version} value=${version}>${label}</option>`;
  };
  const options = useMemo(() => offered.map(option), [offered.length, offered[0].version, conversation.serving]);
  const choose = (event) => conversation.showVersion(offered[event.currentTarget.selectedIndex].version);
  return html`
    <div class="row">
      <select aria-label="Version" value=${shown.version} onChange=${choose}>${options}</select>
      <${CopyButton} text=${whole} />
      <${DownloadButton} name="${shown.title?.slice(0, 80) || "Draft"}.md" text=${whole} />
      ${onEdit && html`<${Button} kind="quiet" onClick=${onEdit}>Edit<//>`}
    </div>
  `;
}

/** Says what a text is, if it is not the current version. */
function Standing({ conversation, shown, current }) {
  const use = useAction(() => conversation.restoreDraft({ version: shown.version, base_version: current.version }));
  const note = (text, button) => html`
    <div class="draft-standing row spread"><span>${text}</span>${button}<${Alert} error=${use.error} /></div>
  `;
  if (shown.version === UNFINISHED) return note("This text broke off. Edit it to save it as a version.");
  if (shown.task !== conversation.serving) {
    return note(`This is a draft of ${conversation.titleOf(shown.task)}. Ask in the chat to work on it again.`);
  }
  const button = html`<${Button} kind="chip" busy=${use.busy} onClick=${use.run}>Use this version<//>`;
  return note(`An earlier version. The latest is ${current.version}.`, button);
}
