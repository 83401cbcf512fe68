// The turns that failed, newest first, each with a way to run it again.

import { get, post } from "../api.js";
import { el, fill } from "../dom.js";
import { moment } from "../format.js";
import { alertLine, badge, button, empty, handler, heading, prose } from "../widgets.js";
import { attemptsPanel } from "./attempts.js";
import { conversationLink, listing } from "./listing.js";

const POLL_S = 1;

export async function failuresView({ signal }) {
  const { node, reload } = await listing({
    path: "turns",
    query: () => ({ status: "failed" }),
    row: (turn) => row(turn, signal),
    nothing: empty("No failed turns", "A turn that fails shows up here, with its cause."),
  });
  return el("div.page", heading("Failed turns", button("Refresh", reload)), node);
}

function row({ id, conversation_id, error, retried_by, ended_at }, signal) {
  const alert = alertLine();
  const outcome = el("div.row", { role: "status", tabindex: -1 });

  async function retry() {
    const { turn_id } = await post(`turns/${id}/retry`);
    outcome.focus();
    let turn = { status: "queued" };
    for (;;) {
      fill(outcome, "Retry:", badge(turn.status));
      if (turn.ended_at || signal.aborted || !outcome.isConnected) return;
      // Short waits, since each holds one of the browser's few connections.
      turn = await get(`turns/${turn_id}`, { wait: POLL_S });
    }
  }

  return el(
    "article.card.stack",
    el(
      "div.row.spread",
      el(
        "div.row",
        el("h2", el("code", error.code)),
        el("small", "in ", conversationLink(conversation_id), " · ", moment(ended_at)),
      ),
      fill(outcome, retried_by ? badge("retried") : button("Retry", handler(alert, retry))),
    ),
    prose(error.detail),
    alert,
    attemptsPanel(id),
  );
}
