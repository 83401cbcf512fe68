// What a case is called, and what went wrong with one, in words for people.

const FAILURES = {
  case_exists: "A case has this name already. Choose another.",
  case_not_found: "This case is gone. Someone has deleted it, or the conversation that it came from.",
  too_many_cases: "There is no room for more cases. Delete some first.",
  cases_running: "Someone is running these cases already. Wait for the end, or stop that run.",
  too_many_case_runs: "Too many runs are under way. Try again when one has ended.",
  no_such_cases: "These cases are gone. Someone may have deleted or renamed them.",
  no_tokens_for_cases: "The rest of today's budget is kept for real conversations. It starts again at midnight UTC.",
  invalid_task: "The task in the editor has errors. Mend them, and run the cases again.",
  task_not_found: "This task is not in service. Run the cases on your text instead.",
  model_busy: "The model is busy.",
  model_unreachable: "The model does not answer.",
  tool_unavailable: "One of the task's tools is not available. Tell your admin.",
  worker_lost: "The server was interrupted during a case.",
  deadline_exceeded: "The model took too long.",
  internal_error: "Something went wrong on the server. Try again, and tell your admin if it goes on.",
};

const MODEL_FAILURE = "The model has failed. Try again, and tell your admin if it goes on.";

/** `expect.tool: 'pay' is not a tool` needs no path. A message's number is counted from 1. */
const withoutPaths = (detail) =>
  detail
    .replace(/^expect(\.\S+)?: (?=')/gm, "")
    .replace(/^expect(?:\.(\S+))?: /gm, (_, name) => (name ? `The check “${name}” ` : "The case "))
    .replace(/messages\[(\d+)\]/g, (_, index) => `message ${Number(index) + 1}`)
    .replace("Use an info_name.", "Check its name.");

/** For a Problem, or for the `error` of a run or a result. */
export function explain(error) {
  if (!error) return undefined;
  const detail = error.document?.detail ?? error.detail;
  if (["invalid_case", "case_mismatch"].includes(error.code)) return withoutPaths(detail);
  if (error.code?.startsWith("model_") && !FAILURES[error.code]) return MODEL_FAILURE;
  return FAILURES[error.code] ?? error.message ?? detail;
}

export const textOf = (message) => String(message.text ?? message.content ?? "");

/** A case that was made from a turn has that turn's id for a name, until somebody gives it a better one. */
export const isUnnamed = ({ name, content }) => name === `turn-${content["x-turn"]?.id}`;

export function titleOf(item) {
  const said = isUnnamed(item) && item.content.messages.findLast(({ role }) => role === "user");
  return (said && textOf(said).slice(0, 120)) || item.name;
}
