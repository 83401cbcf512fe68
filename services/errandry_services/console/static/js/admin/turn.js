// One turn, for an admin: what was said, where the time went, and what the model saw.

import { el } from "../dom.js";
import { between, duration, moment } from "../format.js";
import { badge, facts } from "../widgets.js";
import { attemptsPanel } from "./attempts.js";

export function turnCard(turn, title, asked) {
  const { approval, draft, error } = turn;
  return el(
    "article.card.stack",
    { "aria-label": title },
    el(
      "div.row.spread",
      el("div.row", el("h2", title), badge(turn.status), turn.outcome && badge(turn.outcome)),
      el("small", moment(turn.created_at)),
    ),
    facts([
      ["User", asked && (asked.text || (asked.action && `Action: ${asked.action}`))],
      ["Attachments", asked?.attachments.map(({ name }) => name).join(", ")],
      ["Cause", !asked && (turn.retry_of ? "A retry" : "A decision on a tool call")],
      ["Assistant", turn.message ?? turn.partial?.message],
      ["Draft", draft && [`Version ${draft.version}`, draft.title && `: ${draft.title}`]],
      ["Data", draft?.data && el("code", JSON.stringify(draft.data))],
      ["Facts", Object.keys(turn.facts).length > 0 && el("code", JSON.stringify(turn.facts))],
      [
        "Call",
        approval && [el("code", `${approval.tool} ${JSON.stringify(approval.arguments)}`), " ", badge(approval.status)],
      ],
      ["Error", error && [el("code", error.code), ` ${error.detail}`]],
    ]),
    timing(turn),
    attemptsPanel(turn.id),
  );
}

function timing({ created_at, started_at, first_token_at, ended_at, usage, model, attempt }) {
  const timings = [
    ["Queued", duration(between(created_at, started_at))],
    ["First token after", duration(between(created_at, first_token_at))],
    ["Ended after", duration(between(created_at, ended_at))],
    ["Tokens in / out", usage ? `${usage.input_tokens} / ${usage.output_tokens}` : "–"],
    ["Attempts", String(attempt)],
    ["Model", model ?? "–"],
  ];
  return el(
    "dl.timings",
    timings.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}
