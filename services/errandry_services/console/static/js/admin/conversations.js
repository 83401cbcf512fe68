// The tenant's conversations, newest first.

import { el } from "../dom.js";
import { moment } from "../format.js";
import { button, empty, field, heading } from "../widgets.js";
import { conversationLink, listing } from "./listing.js";

const FILTERS = { task: "Task", user_id: "User id", external_id: "External id" };
const COLUMNS = ["Conversation", "Task", "User", "External id", "Last change"];

export async function conversationsView() {
  const filters = Object.keys(FILTERS).map((name) => [name, el("input", { type: "search" })]);
  const list = el("tbody");
  const head = el(
    "thead",
    el(
      "tr",
      COLUMNS.map((name) => el("th", { scope: "col" }, name)),
    ),
  );
  const { node, reload } = await listing({
    path: "conversations",
    query: () => Object.fromEntries(filters.map(([name, input]) => [name, input.value.trim()])),
    row,
    list,
    frame: el("div.card.table", el("table", head, list)),
    nothing: empty("No conversations", "Start one in the playground. A filter must match the whole value."),
  });
  const fields = filters.map(([name, input]) => field(FILTERS[name], input));
  return el(
    "div.page",
    heading("Conversations", button("Refresh", reload)),
    el("form.row.inline", { role: "search", onsubmit: reload }, fields, el("button.plain", "Filter")),
    node,
  );
}

function row({ id, task, user, external_id, updated_at }) {
  const cells = [conversationLink(id), task, user.name ?? user.id ?? "–", external_id ?? "–", moment(updated_at)];
  return el(
    "tr",
    cells.map((cell) => el("td", cell)),
  );
}
