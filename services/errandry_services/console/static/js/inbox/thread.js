// One thread, for a colleague: the chat, beside its details or its draft.

import { html, useEffect, useState } from "../../vendor/preact.js";
import { DeleteConversation, DeleteUser } from "../admin/deletion.js";
import { get, path } from "../api/requests.js";
import { SaveCase } from "../cases/save.js";
import { Chat } from "../conversation/chat.js";
import { Draft } from "../conversation/draft.js";
import { Facts } from "../conversation/facts.js";
import { Path } from "../conversation/path.js";
import { useConversation } from "../conversation/state.js";
import { ConversationTree } from "../tree/conversation.js";
import { TurnDetails } from "../turns/details.js";
import { go } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { shortId } from "../ui/format.js";
import { useKey } from "../ui/key.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Heading } from "../ui/notices.js";
import { About, OtherThreads } from "./about.js";
import { Attention } from "./attention.js";
import { Handover } from "./handover.js";
import { ReasonBadge, whoOf } from "./reasons.js";
import { Schedules } from "./schedules.js";
import { trail } from "./trail.js";

const POLL_MS = 5000;
const WIDE = matchMedia("(width >= 54rem)");
const VIEWS = { chat: "Chat", details: "Details", draft: "Draft" };

export function Page({ id }) {
  const conversation = useConversation(id);
  // No event tells of a rating, or of a colleague who has marked the thread as done.
  const found = useLoad(() => get(path`threads/${id}`), [id], { every: POLL_MS });
  const { record, messages, unfinished } = conversation;
  const progress = record && [record.paused, record.pending_approval?.id, messages.length, unfinished.length].join();
  useEffect(() => void (found.data && found.reload()), [progress]);
  trail.threadId = id;

  if (record && found.data && found.error?.status !== 404) {
    return html`<${Thread} conversation=${conversation} thread=${found.data} onChange=${found.reload} />`;
  }
  return html`
    <div class="page slim">
      <${Heading} title="Thread" />
      <${Loaded} from=${{ error: found.error ?? conversation.error, reload: found.reload }} />
      <a href=${trail.list}>Back to the inbox</a>
    </div>
  `;
}

/** The view that is chosen. On a wide screen the chat is always shown, and so is not one of them. */
function useFront() {
  const [front, setFront] = useState("chat");
  const [isWide, setWide] = useState(WIDE.matches);
  useEffect(() => {
    const listener = () => setWide(WIDE.matches);
    WIDE.addEventListener("change", listener);
    return () => WIDE.removeEventListener("change", listener);
  }, []);
  return [isWide && front === "chat" ? "details" : front, setFront];
}

function Thread({ conversation, thread, onChange }) {
  const { scopes } = useKey();
  const [front, setFront] = useFront();
  const turnTools = (turn) => html`
    ${scopes.includes("tasks") && html`<${SaveCase} turn=${turn} />`}
    ${scopes.includes("admin") && html`<${TurnDetails} turn=${turn} />`}
  `;
  const view = ([name, label]) => html`
    <${Button} data-view=${name} aria-pressed=${front === name} onClick=${() => setFront(name)}>${label}<//>
  `;
  return html`
    <div class="thread" data-front=${front}>
      <div class="thread-top">
        <${Heading} title=${whoOf(thread)}><${Handover} conversation=${conversation} onChange=${onChange} /><//>
        <div class="row">
          <a href=${trail.list}>Back to the inbox</a>
          <span class="muted"><bdi>${thread.task_title}</bdi> · <code>${shortId(thread.id)}</code></span>
          ${thread.reasons.map((reason) => html`<${ReasonBadge} reason=${reason} />`)}
        </div>
      </div>
      <div class="thread-views" role="group" aria-label="Show">${Object.entries(VIEWS).map(view)}</div>
      <div class="thread-chat">
        <${Chat} conversation=${conversation} role="agent" turnTools=${turnTools}
          onShowDraft=${() => setFront("draft")} />
      </div>
      <${Details} conversation=${conversation} thread=${thread} onChange=${onChange} />
      <div class="thread-draft"><${Draft} conversation=${conversation} role="agent" /></div>
    </div>
  `;
}

function Details({ conversation, thread, onChange }) {
  const { id, record } = conversation;
  const userId = record.user.id;
  const leave = () => go(trail.list, { replace: true });
  return html`
    <section class="card thread-details" aria-label="Details" tabindex="0">
      <${Attention} thread=${thread} conversation=${conversation} onChange=${onChange} />
      <${Schedules} id=${id} />
      <${Facts} conversation=${conversation} />
      <${About} record=${record} />
      ${conversation.tree?.nodes.length > 0 &&
      html`
        <section class="stack">
          <h2>Path</h2>
          <${Path} conversation=${conversation} />
          <${ConversationTree} conversation=${conversation} />
        </section>
      `}
      ${userId && html`<${OtherThreads} id=${id} userId=${userId} />`}
      ${useKey().scopes.includes("admin") &&
      html`
        <div class="row">
          <${DeleteConversation} record=${record} onDeleted=${leave} />
          ${userId && html`<${DeleteUser} userId=${userId} onDeleted=${leave} />`}
        </div>
      `}
    </section>
  `;
}
