// The chat's entries, in order, as items for `keyedChildren`.

import { approvalCard } from "../approvals/card.js";
import { el, setText } from "../dom.js";
import { clock, words } from "../format.js";
import { alertLine, badge, button, fileList, handler, prose, sourceList } from "../widgets.js";
import { filledForm } from "./inputs.js";

const SPEAKERS = { user: "You", assistant: "Assistant", tool: "Tool", event: "Backend", agent: "Colleague" };

const entry = (role, ...children) => el(`div.entry.${role}`, el("span.unseen", `${SPEAKERS[role]}: `), children);

export function transcript(conversation, showVersion) {
  const { record, task, messages, turns } = conversation;
  const items = [];
  const add = (key, build, update) => items.push({ key, build, update });
  const draftChip = (version) => version && button(`Draft, version ${version}`, () => showVersion(version), "chip");

  const awaitsStaff = [...turns.values()].some(
    ({ approval }) => approval?.status === "pending" && approval.approver === "staff" && !approval.background,
  );
  const detached = new Set(messages.filter(({ status }) => status === "waiting").map(({ approval_id }) => approval_id));
  const isCause = ({ role, status, approval_id }) =>
    role === "tool" ? detached.has(approval_id) && !["waiting", "superseded"].includes(status) : role !== "assistant";
  // A turn stands after the last message that it answers.
  const lastCause = new Map(messages.filter(isCause).map((message) => [message.turn_id, message]));
  const added = new Set();

  function addTurn(turn, waitsForTool) {
    const { id, approval } = turn;
    if (added.has(id)) return;
    added.add(id);
    const wait = waitsForTool ? "Waiting for the tool" : awaitsStaff ? "Waiting for staff to decide the call" : "Queued";
    if (!turn.ended_at) add(id, writingEntry, (node) => showProgress(node, turn, conversation.live(id), wait));
    else if (turn.status !== "completed") add(`${id} ${turn.retried_by}`, () => brokenEntry(turn, conversation));
    else if (turn.message || turn.draft) {
      const said = () => [turn.message && prose(turn.message), sourceList(turn.sources)];
      add(`${id} said`, () => entry("assistant", said(), draftChip(turn.draft?.version)));
    }
    // It is kept out of the assistant's message, which the user reads.
    if (approval?.approver === "staff" && approval.explanation) {
      add(`${id} why`, () => entry("assistant", el("strong", "For staff only"), prose(approval.explanation)));
    }
    if (approval) add(`${approval.id} ${approval.status}`, () => approvalCard(approval, () => conversation.refresh()));
    const next = turns.get(turn.retried_by ?? (detached.has(approval?.id) ? null : approval?.next_turn_id));
    if (next) addTurn(next, ["approved", "running"].includes(approval?.status));
  }

  if (record.greeting) add("greeting", () => entry("assistant", prose(record.greeting)));
  const hasInputs = Object.keys(record.inputs).length > 0;
  if (hasInputs) add("inputs", () => entry("user", filledForm(record.inputs, task.form)));
  messages.forEach((message, place) => {
    const { role, text, action, turn_id, attachments, sources } = message;
    // Imported history has no turns. Otherwise a turn holds its reply, and the call that it proposed.
    const isInTurn = turn_id && ["assistant", "tool"].includes(role);
    const label = action && (task.actions.find(({ name }) => name === action)?.label ?? words(action));
    const speaker = ["event", "agent"].includes(role) ? SPEAKERS[role] : null;
    const tag = label ?? speaker ?? (message.tool && `${message.tool}: ${message.status ?? "proposed"}`);
    if (!isInTurn && !(action === "start" && hasInputs)) {
      const said = () => [text && prose(text), fileList(attachments), sourceList(sources)];
      const build = () => entry(role, tag && el("strong", tag), said(), draftChip(message.draft_version));
      // A file that has been read may have added its transcript to the text.
      add(`message ${message.created_at} ${turn_id ? "" : place} ${attachments.map(({ status }) => status)}`, build);
    }
    if (turns.has(turn_id) && lastCause.get(turn_id) === message) addTurn(turns.get(turn_id), false);
  });
  return items;
}

function writingEntry() {
  const node = entry("assistant", prose(""), el("p.progress"));
  node.setAttribute("aria-busy", "true");
  return node;
}

function showProgress(node, turn, live, wait) {
  setText(node.querySelector(".prose"), live.message);
  setText(node.querySelector(".progress"), progress(turn, live, wait));
}

function progress(turn, { message, title, text, attempt, waiting }, wait) {
  if (waiting) return `Waiting for the model. ${waiting.detail} Next try at ${clock(waiting.retry_at)}.`;
  if (turn.status === "queued" && !(message || title || text)) return wait;
  const doing = title || text ? "Writing the draft" : message ? "Writing" : "Thinking";
  return attempt > 1 ? `${doing} (started over, attempt ${attempt})` : doing;
}

function brokenEntry({ id, status, error, partial, retried_by }, conversation) {
  const alert = alertLine();
  const unfinished = [partial?.title, partial?.text].filter(Boolean).join("\n\n");
  const retry = handler(alert, () => conversation.retry(id));
  return entry(
    "assistant",
    partial?.message && prose(partial.message),
    unfinished && el("details", el("summary", "Unfinished draft"), prose(unfinished)),
    el("div.row", badge(status === "cancelled" ? "stopped" : status), error && el("code", error.code)),
    error && el("p.muted", error.detail),
    error && !retried_by && button("Retry", retry),
    alert,
  );
}
