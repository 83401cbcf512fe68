// The log of a conversation. It keeps to its end, unless the reader has scrolled up.

import { html, useLayoutEffect, useMemo, useRef } from "../../vendor/preact.js";
import { ApprovalCard } from "../approvals/card.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { Markdown } from "../ui/markdown.js";
import { Empty } from "../ui/notices.js";
import { Entry, MessageEntry } from "./entry.js";
import { FilledForm } from "./filled-form.js";
import { inOrder } from "./order.js";
import { TurnEntries } from "./turn.js";

export function Transcript({ conversation, role, scroller, turnTools, onVersion }) {
  const { record, task, messages, turns, history, earlierCalls } = conversation;
  const entries = useMemo(() => inOrder(messages, turns), [messages, turns]);
  const hasInputs = Object.keys(record.inputs).length > 0;
  const fromEnd = useRef(null);
  const earlier = useAction(async () => {
    const log = scroller.node.current;
    fromEnd.current = { first: messages[0], distance: log.scrollHeight - log.scrollTop };
    await conversation.readEarlier();
  });
  // Earlier messages appear above what the reader is looking at, which stays where it is.
  useLayoutEffect(() => {
    if (!fromEnd.current || fromEnd.current.first === messages[0]) return;
    const log = scroller.node.current;
    log.scrollTop = log.scrollHeight - fromEnd.current.distance;
    fromEnd.current = null;
  }, [messages]);

  // It stands at the end until it has an outcome, and from then on in that message's place.
  const earlierCall = (call) => [
    call.explanation &&
      html`<${Entry} key="${call.id} why" from="assistant"><${Markdown} text=${call.explanation} /><//>`,
    html`<${ApprovalCard} key=${call.id} approval=${call} onChange=${() => conversation.refresh(call.id)} />`,
  ];

  let served = history.earlier ? undefined : null;
  function shown({ message, turn, wait }) {
    if (message?.action === "start" && hasInputs) return [];
    if (message) {
      const call = message.role === "tool" && earlierCalls.find(({ id }) => id === message.approval_id);
      if (call) return earlierCall(call);
      const key = history.keys.get(message);
      return html`<${MessageEntry} key=${key} ...${{ message, task, role, onVersion }} />`;
    }
    const isSwitch = task.tasks.length > 0 && turn.task && served !== undefined && turn.task !== served;
    served = turn.task ?? served;
    return [
      isSwitch && html`<p key="${turn.id} task" class="chat-switch">Passed to ${conversation.titleOf(turn.task)}</p>`,
      html`<${TurnEntries} key=${turn.id} ...${{ conversation, role, turn, wait, turnTools, onVersion }} />`,
    ];
  }

  const beginning = history.earlier
    ? html`<${Button} kind="chip" busy=${earlier.busy} onClick=${earlier.run}>Show earlier messages<//>`
    : html`
        ${record.greeting && html`<${Entry} from="assistant" role=${role}><${Markdown} text=${record.greeting} /><//>`}
        ${hasInputs &&
        html`<${Entry} from="user" role=${role}><${FilledForm} inputs=${record.inputs} form=${task.form} /><//>`}
      `;
  const unanswered = earlierCalls.filter(({ id }) => !messages.some(({ approval_id }) => approval_id === id));
  const isEmpty = !(entries.length || record.greeting || hasInputs);
  return html`
    <div class="log" role="log" aria-label="Messages" tabindex="0" ref=${scroller.node}>
      <div class="entries">
        ${beginning}
        ${isEmpty && html`<${Empty} title="Nothing said yet">${role === "user" && "Tell it what you need."}<//>`}
        ${[...entries.flatMap(shown), ...unanswered.flatMap(earlierCall)]}
      </div>
    </div>
  `;
}
