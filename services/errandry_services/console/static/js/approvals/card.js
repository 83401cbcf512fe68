// One proposed tool call: to decide on while it is pending, and afterwards its result.

import { post } from "../api.js";
import { el } from "../dom.js";
import { moment } from "../format.js";
import { asText } from "../json.js";
import { alertLine, badge, button, facts, field, handler, prose, sourceList, textArea } from "../widgets.js";
import { argumentEditor } from "./arguments.js";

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

/** `onChange` gets the approval as it is after the user has acted on it. */
export function approvalCard(approval, onChange) {
  const { status, tool, run_by } = approval;
  const awaitsResult = status === "unknown" || (run_by === "caller" && ["approved", "running"].includes(status));
  return el(
    `div.approval.stack${status === "pending" || awaitsResult ? ".open" : ""}`,
    { role: "group", "aria-label": `Call to ${tool}`, tabindex: -1 },
    el("div.row.spread", el("code.tool", tool), badge(status)),
    el("small", APPROVERS[approval.approver], status === "pending" && keyNotice(approval)),
    status === "pending" ? decisionForm(approval, onChange) : record(approval),
    awaitsResult && resultForm(approval, onChange),
  );
}

/** The console holds a key, which may do more than the user's token. */
function keyNotice({ approver, editable }) {
  if (approver === "staff") return " You decide as staff. New messages wait until then.";
  return ` Their token may change ${editable.join(", ") || "nothing"}; your key may change all that is not fixed.`;
}

function decisionForm(approval, onChange) {
  const editor = argumentEditor(approval);
  const reason = el("input", { maxlength: 10_000, dir: "auto" });
  const remember = el("input", { type: "checkbox" });
  const alert = alertLine();
  const decide = handler(alert, async ({ currentTarget }) => {
    const wish =
      currentTarget === approve
        ? { decision: "approve", arguments: editor.edited(), remember: remember.checked }
        : { decision: "deny" };
    onChange(await post(`approvals/${approval.id}/decision`, { ...wish, reason: reason.value.trim() || undefined }));
  });
  // Plain buttons and no form, so that Enter in a field approves nothing.
  const approve = button(approval.approver === "staff" ? "Approve as staff" : "Approve", decide, "primary");
  return [
    editor.node,
    el(
      "details",
      el("summary", "More options"),
      el(
        "div.stack",
        field("Reason", reason, "The model is told the reason for a denial."),
        el("label.check", remember, "Also approve this tool's later calls in this conversation"),
      ),
    ),
    alert,
    el("div.row", approve, button("Deny", decide), el("small", "Expires ", moment(approval.expires_at))),
  ];
}

function record(approval) {
  const [ran, proposed] = [approval.arguments, approval.proposed_arguments].map((all) => new Map(Object.entries(all)));
  const names = [...new Set([...ran.keys(), ...proposed.keys()])];
  const isEdited = (name) =>
    !approval.bound.includes(name) && JSON.stringify(ran.get(name)) !== JSON.stringify(proposed.get(name));
  const shown = (value) => (value === undefined ? "not set" : asText(value) || '""');
  const note = (name) => [
    approval.bound.includes(name) && el("small", " (fixed)"),
    isEdited(name) && el("small", ` (proposed: ${shown(proposed.get(name))})`),
  ];
  const edited = names.some(isEdited);
  const decided = `${approval.status === "denied" ? "Denied" : edited ? "Edited and approved" : "Approved"} by `;
  return [
    facts(names.map((name) => [name, [shown(ran.get(name)), note(name)]])),
    approval.result && el("pre.result", { dir: "auto", tabindex: 0 }, approval.result),
    sourceList(approval.sources),
    approval.decided_by && el("small", decided, approval.decided_by, approval.reason && `: ${approval.reason}`),
    approval.credential && el("small", `Credential: ${approval.credential}`),
    approval.settled_by && el("small", `Result posted by ${approval.settled_by}`),
    NOTES[approval.status] && prose(NOTES[approval.status]),
  ];
}

function resultForm(approval, onChange) {
  const result = textArea();
  const alert = alertLine();
  const settle = handler(alert, async ({ currentTarget }) => {
    const status = currentTarget === succeeded ? "succeeded" : "failed";
    onChange(await post(`approvals/${approval.id}/result`, { status, result: result.value }));
  });
  const succeeded = button("It succeeded", settle);
  return [
    approval.status !== "unknown" && prose("Your backend runs this tool. You can also post its result here."),
    field("Result", result, "What the model is told."),
    alert,
    el("div.row", succeeded, button("It failed", settle)),
  ];
}
