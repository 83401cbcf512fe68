// A turn's exact prompts and raw replies, read when the panel is opened.

import { all } from "../api.js";
import { el, fill } from "../dom.js";
import { duration } from "../format.js";
import { asText } from "../json.js";
import { alertLine, handler } from "../widgets.js";

const NONE = "None is stored. An attempt that is under way, was cancelled, or whose worker died leaves none.";

export function attemptsPanel(turnId) {
  const alert = alertLine();
  const body = el("div.stack");
  const read = handler(alert, async () => {
    const attempts = await all(`turns/${turnId}/attempts`);
    fill(body, attempts.length ? attempts.map(attemptSection) : el("p.muted", NONE));
  });
  const panel = el(
    "details",
    { ontoggle: () => panel.open && read() },
    el("summary", "Prompt and raw reply"),
    alert,
    body,
  );
  return panel;
}

const block = (caption, text) => el("figure.raw", el("figcaption", caption), el("pre", { tabindex: 0 }, text));

function attemptSection({ number, model, calls, reply, error }) {
  // With one call and no strategy between it and the parser, the two replies are the same text.
  const assembled = reply && !(calls.length === 1 && calls[0].reply === reply);
  return el(
    "section.attempt.stack",
    el("h3", `Attempt ${number}, model ${model}`),
    error && el("p.warning", el("code", error.code), ` ${error.detail}`),
    calls.map((call, place) => callBlocks(call, `Call ${place + 1} of ${calls.length}`)),
    assembled && block("Tagged reply, as the parser read it", reply),
  );
}

function callBlocks({ messages = [], prompt, reply, finish, seconds }, title) {
  return [
    el("small", [title, duration(seconds * 1000), finish && `finish: ${finish}`].filter(Boolean).join(" · ")),
    messages.map(({ role, content, ...rest }) => [
      content && block(role, asText(content)),
      Object.entries(rest).map(([name, value]) => block(`${role}: ${name}`, asText(value))),
    ]),
    prompt && block("prompt", prompt),
    reply && block("raw reply", reply),
  ];
}
