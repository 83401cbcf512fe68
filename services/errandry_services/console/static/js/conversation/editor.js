// The person's own edit, which becomes the draft's next version.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { Button, Field, Form } from "../ui/controls.js";
import { readKept, useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";
import { versionsOf } from "./versions.js";

/** `edit` is `{task, title, text, base_version}` while the editor is open. It is kept from the first key typed. */
export function useEdit(conversation, current) {
  const keptAs = `conversation/${conversation.id}/edit`;
  const [typed, setTyped] = useKept(keptAs);
  const [opened, setOpened] = useState(null);
  const edit = typed ?? opened;

  const begin = ({ task, title, text }) =>
    setOpened({ task, title: title ?? "", text, base_version: current?.version ?? 0 });
  function change(changes) {
    setTyped({ ...edit, ...changes });
    setOpened(null);
  }
  function close() {
    setTyped(undefined);
    setOpened(null);
  }
  async function save() {
    if (!edit.text.trim()) throw new Error("The draft has no text. Write some, or cancel.");
    const { task, ...fields } = edit;
    if (task !== conversation.serving) {
      throw new Error(`Another task is serving now. Ask in the chat for ${conversation.titleOf(task)}, and save then.`);
    }
    try {
      const saved = await conversation.saveDraft(fields);
      // What was typed meanwhile stays in the editor, as an edit of the new version.
      const now = readKept(keptAs) ?? edit;
      if (now.text === edit.text && now.title === edit.title) close();
      else change({ ...now, base_version: saved.version });
    } catch (error) {
      if (error.code !== "stale_draft") throw error;
      const version = versionsOf(conversation).current?.version ?? 0;
      setTyped((now) => ({ ...(now ?? edit), base_version: version }));
      throw new Error(`Version ${version} was written while you were editing. Save again to put yours after it.`);
    }
  }
  return { edit, isFresh: Boolean(opened), begin, change, close, save };
}

export function Editor({ editing: { edit, isFresh, change, close, save } }) {
  const [saving, node] = [useAction(save), useRef()];
  useLayoutEffect(() => void (isFresh && node.current.querySelector("textarea").focus()), []);
  return html`
    <div ref=${node}>
      <${Form} class="stack" onSubmit=${saving.run}>
        <${Field} label="Title" maxlength="1000" value=${edit.title} onValue=${(title) => change({ title })} />
        <${Field} label="Text" rows="10" value=${edit.text} onValue=${(text) => change({ text })} />
        <${Alert} error=${saving.error} />
        <div class="row">
          <${Button} type="submit" kind="primary" busy=${saving.busy}>Save as a new version<//>
          <${Button} onClick=${close}>Cancel<//>
        </div>
      <//>
    </div>
  `;
}
