// The tool calls that wait for a person: to be decided, or to be settled.

import { approvalCard } from "../approvals/card.js";
import { el, fill } from "../dom.js";
import { moment } from "../format.js";
import { button, empty, heading, prose } from "../widgets.js";
import { conversationLink, listing } from "./listing.js";

export async function approvalsView() {
  const list = (status, nothing) => listing({ path: "approvals", query: () => ({ status }), row, nothing });
  const [pending, unknown] = await Promise.all([
    list("pending", empty("Nothing to decide", "A tool call that needs consent shows up here.")),
    list(
      "unknown",
      empty("Nothing to settle", "A call that crashed or timed out, and may have happened, shows up here."),
    ),
  ]);
  const refresh = () => [pending, unknown].forEach(({ reload }) => reload());
  return el(
    "div.page",
    heading("Approvals", button("Refresh", refresh)),
    el(
      "div.columns",
      el("section.stack", { "aria-label": "Pending" }, el("h2", "Pending"), pending.node),
      el("section.stack", { "aria-label": "Outcome unknown" }, el("h2", "Outcome unknown"), unknown.node),
    ),
  );
}

function row(approval) {
  const place = el("div");
  const show = (current) =>
    fill(
      place,
      approvalCard(current, (changed) => show(changed).firstChild.focus()),
    );
  return el(
    "article.card.stack",
    el(
      "div.row.spread",
      el("span", "Conversation ", conversationLink(approval.conversation_id)),
      el("small", moment(approval.created_at)),
    ),
    prose(approval.explanation),
    show(approval),
  );
}
