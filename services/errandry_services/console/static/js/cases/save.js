// Saves a turn as a case, and then asks what should have happened.

import { html, useState } from "../../vendor/preact.js";
import { get, path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { Alert } from "../ui/notices.js";
import { CaseEditor } from "./editor.js";
import { explain } from "./words.js";

/** The case that this turn has already, or else a new one. */
async function caseOf(turn, name) {
  // The case of an assistant's turn is the assistant's, and not that of the task which served it.
  const cases = path`tasks/${name ?? (await get(path`conversations/${turn.conversation_id}`)).task}/cases`;
  const saved = (await get(cases)).items.find((item) => item.id && item.content["x-turn"]?.id === turn.id);
  return saved ?? post(cases, { turn_id: turn.id });
}

export function SaveCase({ turn, name }) {
  const [item, setItem] = useState();
  const [isOpen, setOpen] = useState(false);
  const save = useAction(async () => {
    setItem(await caseOf(turn, name));
    setOpen(true);
  });
  if (!turn.started_at) return null;
  const isQuote = item?.conversation_id;
  return html`
    <${Button} kind="quiet" busy=${save.busy} onClick=${() => save.run()}>
      ${item ? "Edit its case" : "Save as a case"}
    <//>
    <${Alert} error=${explain(save.error)} />
    ${isOpen && html`
      <${CaseEditor} item=${item} title="Saved as a case" onClose=${() => setOpen(false)}>
        <p class="muted">
          A new case expects what happened. If the reply was wrong, correct the checks.
          ${isQuote && " It holds this user's words, so it is deleted with their conversation."}
        </p>
      <//>
    `}
  `;
}
