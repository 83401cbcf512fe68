// The order in which a conversation's messages and turns are shown.

/** Gives `{message}` and `{turn, wait}` entries. `wait` says why the turn has not started, in case it has not. */
export function inOrder(messages, turns) {
  const awaitsStaff = [...turns.values()].some(
    ({ approval }) => approval?.status === "pending" && approval.approver === "staff" && !approval.background,
  );
  const awaitsFiles = messages.some(({ attachments }) =>
    attachments.some(({ status }) => ["uploaded", "processing"].includes(status)),
  );
  const wait = awaitsStaff ? "Waiting for staff to decide the call" : awaitsFiles ? "Reading the files" : "Queued";
  const detached = new Set(messages.filter(({ status }) => status === "waiting").map(({ approval_id }) => approval_id));
  // The result of a call that was overtaken opens an exchange. The call itself may be too early to have been read.
  const proposed = new Set([...turns.values()].map(({ approval }) => approval?.id));
  const isCause = ({ role, status, approval_id }) =>
    role === "tool"
      ? (detached.has(approval_id) || !proposed.has(approval_id)) && !["waiting", "superseded"].includes(status)
      : role !== "assistant";
  // A turn stands after the last message that it answers.
  const lastCause = new Map(messages.filter(isCause).map((message) => [message.turn_id, message]));
  const [entries, added] = [[], new Set()];

  function addTurn(turn, waitsForTool) {
    if (!turn || added.has(turn.id)) return;
    added.add(turn.id);
    entries.push({ turn, wait: waitsForTool ? "Waiting for the tool" : wait });
    const { approval, retried_by } = turn;
    const next = retried_by ?? (detached.has(approval?.id) ? null : approval?.next_turn_id);
    addTurn(turns.get(next), ["approved", "running"].includes(approval?.status));
  }

  for (const message of messages) {
    const { role, turn_id } = message;
    // Imported history has no turns. Otherwise a turn holds its reply, and the call that it proposed.
    const isInTurn = role === "tool" ? proposed.has(message.approval_id) : role === "assistant";
    if (!(turn_id && isInTurn)) entries.push({ message });
    // A reply whose cause is too early to have been read stands in its own place.
    if (lastCause.get(turn_id) === message || role === "assistant") addTurn(turns.get(turn_id), false);
  }
  return entries;
}
