// What a thread needs from a colleague: decisions, results, a retry, or only to be looked at.

import { html, useEffect, useRef } from "../../vendor/preact.js";
import { all } from "../api/requests.js";
import { ApprovalCard } from "../approvals/card.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Prose } from "../ui/notices.js";
import { Reasons, Remedies } from "./reasons.js";

const POLL_MS = 10_000;

async function openCalls(id) {
  const lists = ["pending", "unknown"].map((status) => all("approvals", { conversation_id: id, status }));
  return (await Promise.all(lists)).flat().reverse();
}

export function Attention({ thread, conversation, onChange }) {
  const { id, consent, unknown_outcome: unknown } = thread;
  const inputs = [id, consent?.approval_id, unknown?.approval_id];
  const calls = useLoad(async () => (consent || unknown ? openCalls(id) : []), inputs, { every: POLL_MS });
  const changed = () => Promise.all([onChange(), calls.reload()]);

  // A button goes once it has done its work, and would leave the keyboard at the top of the page.
  const node = useRef();
  const hadFocus = node.current?.contains(document.activeElement);
  useEffect(() => void (hadFocus && document.activeElement === document.body && node.current.focus()));

  // The latest turn's call is in view at the end of the chat. Others may be far up, or not loaded.
  const latest = [...conversation.turns.values()].find((turn) => turn.ended_at);
  const isEarlier = (call) => call.turn_id !== latest?.id;
  const card = (call) => html`
    <div class="stack" key=${call.id}>
      <${Prose}>${call.explanation}<//>
      <${ApprovalCard} approval=${call} onChange=${changed} />
    </div>
  `;
  return html`
    <section class="stack" tabindex="-1" ref=${node}>
      <h2>Needs attention</h2>
      <${Reasons} thread=${thread} />
      ${!thread.reasons.length && html`<p class="muted">Nothing at the moment.</p>`}
      <${Remedies} thread=${thread} onChange=${onChange} />
      ${(consent || unknown) && html`<${Loaded} from=${calls}>${(found) => found.filter(isEarlier).map(card)}<//>`}
    </section>
  `;
}
