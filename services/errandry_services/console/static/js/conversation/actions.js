// A task's UI actions, which work on the version that is shown. One that takes arguments asks for them first.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { Button, Field, Form } from "../ui/controls.js";
import { words } from "../ui/format.js";
import { useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";

export function Actions({ conversation, draft, onHandOff }) {
  const { task, record, turns } = conversation;
  const [typed, setTyped] = useKept(`conversation/${conversation.id}/action`);
  const [opened, setOpened] = useState(null);
  const [sent, setSent] = useState(null);
  const node = useRef();
  const actions = task.actions.filter(({ name }) => name !== "start");
  const asking = actions.find(({ name }) => name === (opened?.name ?? typed?.name));
  const values = (typed?.name === asking?.name && typed?.values) || {};
  useLayoutEffect(() => void (opened && node.current.querySelector("input").focus()), [opened]);

  function close() {
    opened?.button.focus();
    setTyped(undefined);
    setOpened(null);
  }
  const use = useAction(async (action) => {
    const given = action === asking ? values : {};
    const blank = action.arguments.find((name) => !given[name]?.trim());
    if (blank) throw new Error(`${words(blank)} is empty. Fill it in.`);
    const accepted = await conversation.send({
      action: { name: action.name, arguments: given, draft_version: draft?.version },
    });
    if (action === asking) close();
    if (accepted.conversation_id === conversation.id) setSent(accepted.turn_id);
    else onHandOff(accepted.conversation_id);
  });

  // A reply under way may replace the version that is shown, and a paused conversation starts no turn.
  const isBusy = use.busy || conversation.unfinished.length > 0;
  const isOff = (action) => (action.needs_draft && !draft) || (record.paused && !action.task);
  const chip = (action) => {
    const asks = action.arguments.length > 0;
    const press = (event) => (asks ? setOpened({ name: action.name, button: event.currentTarget }) : use.run(action));
    const label = asks ? `${action.label}…` : action.label;
    return html`<${Button} kind="chip" busy=${isBusy} disabled=${isOff(action)} onClick=${press}>${label}<//>`;
  };
  const field = (name) => html`
    <${Field} label=${words(name)} maxlength="2000" value=${values[name] ?? ""}
      onValue=${(value) => setTyped({ name: asking.name, values: { ...values, [name]: value } })} />
  `;
  return html`
    <div class="foot stack" ref=${node}>
      <${Outcome} key=${sent} conversation=${conversation} turn=${latestStep(turns, sent)} />
      <${Alert} error=${use.error} />
      ${asking &&
      html`<${Form} class="row inline" aria-label=${asking.label} onSubmit=${() => use.run(asking)}
        onKeyDown=${(event) => event.key === "Escape" && close()}>
        ${asking.arguments.map(field)}
        <${Button} type="submit" kind="primary" busy=${isBusy} disabled=${isOff(asking)}>Apply<//>
        <${Button} onClick=${close}>Cancel<//>
      <//>`}
      <div class="row" role="group" aria-label="Actions">${actions.map(chip)}</div>
    </div>
  `;
}

/** The turn or its last retry, unless the conversation has gone on since. */
function latestStep(turns, id) {
  const turn = turns.get(id);
  if (turn?.retried_by) return latestStep(turns, turn.retried_by);
  return turn === turns.values().next().value ? turn : undefined;
}

/** What became of an action that wrote no draft. On a phone, the chat that says so is out of sight. */
function Outcome({ conversation, turn }) {
  const retry = useAction(() => conversation.retry(turn.id));
  if (!turn || turn.draft || turn.status === "cancelled") return null;
  const { waiting } = conversation.live(turn.id);
  if (!turn.ended_at) return html`<p class="progress">${waiting ? "Waiting for the model" : "Working"}</p>`;
  if (!turn.error) return html`<p class="muted" role="status">The draft is unchanged. The answer is in the chat.</p>`;
  return html`
    <div class="draft-failure">
      <${Alert} error=${retry.error ?? "That failed, and the draft is unchanged. The chat says why."} />
      ${turn.can_retry && html`<${Button} busy=${retry.busy} onClick=${retry.run}>Try again<//>`}
    </div>
  `;
}
