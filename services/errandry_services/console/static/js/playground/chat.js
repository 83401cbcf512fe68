// The left pane: the transcript, and the box to write in.

import { el, isAtEnd, keyedChildren } from "../dom.js";
import { alertLine, button, empty, handler, textArea } from "../widgets.js";
import { transcript } from "./transcript.js";

export function chatPane(conversation, showVersion) {
  const entries = el("div.entries");
  const log = el("div.log", { role: "log", "aria-label": "Messages", tabindex: 0 }, entries);
  const showEntries = keyedChildren(entries);
  const input = textArea("", { "aria-label": "Message", placeholder: "Write a message", "data-focus": true });
  const alert = alertLine();
  let following = true;

  const send = handler(alert, async () => {
    const text = input.value;
    if (!text.trim()) return;
    following = true;
    await conversation.send({ text });
    // What was typed while the message was on its way stays.
    if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
  });
  const stop = button(
    "Stop",
    handler(alert, () => conversation.stop()),
  );
  const form = el("form.composer", { onsubmit: send }, input, stop, el("button.primary", "Send"));

  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape" && !stop.hidden) stop.click();
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      form.requestSubmit();
    }
  });

  // The log keeps to its end, unless the reader has scrolled up.
  let lastTop = 0;
  log.addEventListener("scroll", () => {
    following = isAtEnd(log) || (following && log.scrollTop >= lastTop);
    lastTop = log.scrollTop;
  });
  const sizes = new ResizeObserver(() => following && log.scrollTo(0, log.scrollHeight));
  for (const node of [log, entries]) sizes.observe(node);

  function update() {
    const focused = document.activeElement;
    const items = transcript(conversation, showVersion);
    showEntries(items.length ? items : [{ key: "", build: () => empty("Nothing said yet", "Tell it what you need.") }]);
    stop.hidden = !conversation.unfinished.length;
    // The button that was just used may be gone.
    if (!focused.isConnected || (focused === stop && stop.hidden)) input.focus();
  }

  return { node: el("section.pane.chat", { "aria-label": "Chat" }, log, el("div.foot.stack", alert, form)), update };
}
