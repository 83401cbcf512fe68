// The user's own edit, which becomes the draft's next version.

import { el } from "../dom.js";
import { alertLine, button, field, handler, textArea } from "../widgets.js";

export function draftEditor(conversation, draft, close) {
  const title = el("input", { value: draft.title, maxlength: 1000, dir: "auto" });
  const text = textArea(draft.text, { required: true, rows: 10 });
  const alert = alertLine();
  let base = conversation.latestDraft.version;

  const onsubmit = handler(alert, async () => {
    try {
      await conversation.saveDraft({ base_version: base, title: title.value, text: text.value });
    } catch (error) {
      if (error.code !== "stale_draft") throw error;
      base = conversation.latestDraft.version;
      throw new Error(`Version ${base} was written while you were editing. Save again to put yours after it.`);
    }
    close();
  });

  return el(
    "form.sheet.stack",
    { onsubmit },
    field("Title", title),
    field("Text", text),
    alert,
    el("div.row", el("button.primary", "Save as a new version"), button("Cancel", close)),
  );
}
