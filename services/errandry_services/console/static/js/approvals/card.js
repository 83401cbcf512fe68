// One proposed tool call: to decide on while it is pending, and afterwards its result.

import { html, useEffect, useRef, useState } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { path, post } from "../api/requests.js";
import { SourceList } from "../conversation/sources.js";
import { useAction } from "../ui/action.js";
import { Button, Field } from "../ui/controls.js";
import { words } from "../ui/format.js";
import { forgetKept, useKept } from "../ui/kept.js";
import { Alert, Badge, Pairs } from "../ui/notices.js";
import { DecisionForm } from "./decision.js";
import { spelledOut } from "./unseen.js";

const APPROVERS = {
  user: "For the user to approve.",
  staff: "For staff to approve.",
  operator: "The operator has waived consent.",
};

const NOTES = {
  expired: "Nobody decided in time, so the call did not run.",
  superseded: "A later message came first, so the call did not run.",
  unknown: "The call may have happened. Find out from the tool's own records, and say so here.",
};

/** `onChange` is called once the call has changed, through this person or, as a refusal tells, through another. */
export function ApprovalCard({ approval: given, onChange }) {
  // An answer is newer than `given` until that has changed too.
  const [answer, setAnswer] = useState();
  const approval = answer?.id === given.id && answer.follows === given.status ? answer : given;
  const { id, status, tool } = approval;
  const isWithCaller = approval.run_by === "caller" && ["approved", "running"].includes(status);
  const awaitsResult = status === "unknown" || isWithCaller;
  const isOpen = status === "pending" || awaitsResult;
  const keptAs = `conversation/${approval.conversation_id}/call/${id}/`;
  const card = useRef();

  const action = useAction(async (route, body) => {
    function show(changed) {
      card.current?.focus({ preventScroll: true }); // The button is about to go.
      setAnswer(changed && { ...changed, follows: given.status });
      onChange?.();
    }
    try {
      show(await post(path`approvals/${id}/${route}`, body));
    } catch (error) {
      if (error.status === 409) show(error.document.approval);
      throw error;
    }
  });
  useEffect(() => void (isOpen || forgetKept(keptAs)), [isOpen, keptAs]);

  return html`
    <div class="approval stack ${isOpen ? "open" : ""}" role="group" aria-label="Call to ${tool}"
      tabindex="-1" ref=${card}>
      <div class="row spread"><code class="tool">${tool}</code><${Badge} status=${status} /></div>
      <small>${APPROVERS[approval.approver]}${status === "pending" && keyNotice(approval)}</small>
      ${status === "pending"
        ? html`<${DecisionForm} approval=${approval} keptAs=${keptAs} action=${action} />`
        : html`<${CallRecord} approval=${approval} />`}
      ${awaitsResult && html`<${ResultForm} status=${status} keptAs=${keptAs} action=${action} />`}
      ${status !== "pending" && html`<${Alert} error=${action.error} />`}
    </div>
  `;
}

/** The console holds a key, which may do more than the user's token. */
function keyNotice({ approver, editable, background }) {
  if (approver === "staff") return ` You decide as staff.${background ? "" : " New messages wait until then."}`;
  return ` They may change ${editable.join(", ") || "nothing"}; your key may change all that is not fixed.`;
}

function CallRecord({ approval }) {
  const { decided_by, reason, credential } = approval;
  const [ran, proposed] = [approval.arguments, approval.proposed_arguments].map((all) => new Map(Object.entries(all)));
  const names = [...new Set([...ran.keys(), ...proposed.keys()])];
  const isEdited = (name) =>
    !approval.bound.includes(name) && JSON.stringify(ran.get(name)) !== JSON.stringify(proposed.get(name));
  const shown = (value) => (value === undefined ? "not set" : spelledOut(asText(value)) || '""');
  const note = (name) =>
    approval.bound.includes(name) ? " (fixed)" : isEdited(name) && ` (proposed: ${shown(proposed.get(name))})`;
  const decided = approval.status === "denied" ? "Denied" : names.some(isEdited) ? "Edited and approved" : "Approved";
  return html`
    <${Pairs} pairs=${names.map((name) => [words(name), html`${shown(ran.get(name))}<small>${note(name)}</small>`])} />
    ${approval.result && html`<pre class="result" dir="auto" tabindex="0">${approval.result}</pre>`}
    <${SourceList} sources=${approval.sources} />
    ${decided_by && html`<small>${decided} by ${decided_by}${reason && `: ${reason}`}</small>`}
    ${credential && credential !== decided_by && html`<small>Credential: ${credential}</small>`}
    ${approval.settled_by && html`<small>Result posted by ${approval.settled_by}</small>`}
    ${NOTES[approval.status] && html`<p>${NOTES[approval.status]}</p>`}
  `;
}

function ResultForm({ status, keptAs, action }) {
  const [result, setResult] = useKept(`${keptAs}result`, "");
  const settle = (outcome) => () => action.run("result", { status: outcome, result });
  return html`
    ${status !== "unknown" && html`<p>Your backend runs this tool. You can also post its result here.</p>`}
    <${Field} label="Result" hint="What the model is told." rows="1" value=${result} onValue=${setResult} />
    <div class="row">
      <${Button} busy=${action.busy} onClick=${settle("succeeded")}>It succeeded<//>
      <${Button} busy=${action.busy} onClick=${settle("failed")}>It failed<//>
    </div>
  `;
}
