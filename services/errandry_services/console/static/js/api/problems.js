// Refusals in words for people. The API's own wording is for programmers, and names routes and fields.

const WORDS = {
  unreachable: "The server does not answer. Check your connection, and try again.",
  internal_error: "Something went wrong on the server. Try again, and tell your admin if it goes on.",
  database_unavailable: "The database does not answer. Try again in a moment.",
  too_many_streams: "The server is full at the moment. Try again shortly.",
  unauthorized: "This key is no longer valid. Sign in with another.",
  forbidden: "Your key may not do this. Ask your admin for one that may.",
  not_found: "There is nothing at this address.",
  conversation_not_found: "This conversation does not exist. It may have been deleted.",
  turn_not_found: "This reply is gone. Its conversation may have been deleted.",
  approval_not_found: "This call is gone. Its conversation may have been deleted.",
  task_not_found: "This task does not exist. It may have been deleted or renamed.",
  schedule_not_found: "This schedule is gone. Someone may have cancelled it.",
  file_not_found: "A file is no longer on the server. Attach it again.",
  collection_not_found: "This collection does not exist. A collection goes with its last document.",
  document_not_found: "This document is gone. Someone may have deleted it.",
  bad_cursor: "The list has changed. Reload the page.",
  conversation_busy: "A reply or a tool is under way. Wait for it to end, or stop it.",
  conversation_moved_on: "The conversation has gone on since then. Write a new message instead.",
  turn_not_failed: "Only a reply that failed can be tried again.",
  turn_not_run: "This reply has not been written, so it cannot become a case.",
  stale_draft: "Someone has saved a newer version of the draft.",
  stale_task: "Someone has changed this task since you opened it.",
  draft_not_found: "This version of the draft does not exist. Reload the page.",
  draft_required: "This works on a draft. Wait until there is one.",
  unknown_action: "This task no longer has this action. Reload the page.",
  invalid_arguments: "Not approved yet. The tool does not accept these values together. Change them, or deny the call.",
  too_many_decisions: "This call has been decided already.",
  already_decided: "Someone else decided first, and their decision counts.",
  approval_expired: "Nobody decided in time. Write a message to have the call proposed again.",
  approval_superseded: "A later message came first, so this call will not run.",
  result_not_expected: "This call has its result already.",
  task_exists: "A task has this name already. Choose another.",
  task_in_folder: "This task comes from a file on the server, and can be changed only there.",
  document_in_folder: "This document comes from a file on the server, and can be changed only there.",
  too_many_files: "This conversation has all the files that it may. Start a new one.",
  storage_full: "There is no room for more files. Delete some, or ask your admin for more room.",
  file_too_large: "This file is too large. Choose a smaller one, or split it.",
  body_too_large: "This is too large to send. Make it shorter, or use smaller files.",
  message_too_long: "This message is too long. Shorten it, or attach the text as a file.",
  backlog_full: "Too many messages are waiting. Try again in a moment.",
  rate_limited: "Too many messages were sent in this minute. Try again in a moment.",
  token_budget_spent: "Today's budget for the model is used up. It starts again at midnight UTC.",
};

const PATH = /\b(?:body|query)\.(?:[\w[\]]+\.)*([a-z])(\w*)(?:\[\d+\])?: (?=(\p{Ll})?)/gu;

/** `body.user.company_knowledge: is empty` becomes `Company knowledge is empty`. */
const withoutPaths = (detail) =>
  detail.replace(PATH, (_, first, rest, lower) => {
    return `${first.toUpperCase()}${rest.replaceAll("_", " ")}${lower ? " " : ": "}`;
  });

export class Problem extends Error {
  /** `document` is the API's problem document, whose further members some pages read. */
  constructor(document) {
    const { status = 0, code, detail } = document;
    super(WORDS[code] ?? (detail ? withoutPaths(detail) : WORDS[status === 413 ? "body_too_large" : "unreachable"]));
    Object.assign(this, { status, code, document });
  }

  /** Whether the same request may well succeed later. */
  get transient() {
    return this.status === 0 || this.status >= 500;
  }
}
