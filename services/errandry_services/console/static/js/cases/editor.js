// The dialog in which a case is written or corrected. What is typed stays until it is saved or discarded.

import { html, useState } from "../../vendor/preact.js";
import { get, patch, path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button, Field, Form } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";
import { CaseForm, contentOf, fieldsOf } from "./form.js";
import { Expected, Said } from "./story.js";
import { explain, titleOf } from "./words.js";

/** Further in, it may be a heading in a draft. */
const COMMENT = /^ {0,3}#/m;

export const newCase = (task) => ({
  task,
  name: "",
  content: { id: "", messages: [{ role: "user", text: "" }], expect: { outcome: "draft" } },
});

export function keptName({ id, task, conversation_id: conversation }) {
  return `${conversation ? `conversation/${conversation}` : `task/${task}`}/case/${id ?? "new"}`;
}

const Theirs = ({ item }) => html`
  <div class="card stack">
    <p class="warning" role="alert">
      Someone else has changed this case. Theirs is below, and saving would replace it.
    </p>
    <strong dir="auto">${titleOf(item)}</strong>
    <${Said} content=${item.content} />
    <${Expected} expect=${item.content.expect} />
  </div>
`;

/** `item` is a saved case, or `newCase`. `children` introduce it. */
export function CaseEditor({ item, title, onSaved, onClose, children }) {
  // `{revision, fields}` or `{revision, text}`. It is of the revision on which the typing began.
  const [edit, setEdit] = useKept(keptName(item));
  const [wantsText, setWantsText] = useState(false);
  const [latest, setLatest] = useState(item);
  const asText = edit ? "text" in edit : wantsText;
  const fields = edit?.fields ?? fieldsOf(latest);
  const isOvertaken = Boolean(edit) && edit.revision !== latest.revision;
  const change = (typed) => setEdit({ revision: edit?.revision ?? latest.revision, ...typed });

  const save = useAction(async () => {
    if (!edit) return onClose();
    const body = asText ? { text: edit.text } : { content: contentOf(fields, latest) };
    try {
      if (item.id) await patch(path`cases/${item.id}`, { ...body, base_revision: latest.revision });
      else await post(path`tasks/${item.task}/cases`, body);
    } catch (error) {
      if (error.code !== "stale_case") throw error;
      return setLatest(await get(path`cases/${item.id}`));
    }
    await onSaved?.();
    close();
  });
  function close() {
    setEdit(undefined);
    onClose();
  }

  return html`
    <${Dialog} title=${title} wide onClose=${onClose}>
      <${Form} class="stack case-editor" onSubmit=${() => save.run()}>
        ${children}
        ${asText
          ? html`<${Field} label="The case as YAML" class="case-text" rows="10" spellcheck=${false} dir="ltr"
              value=${edit?.text ?? latest.text} onValue=${(text) => change({ text })} />`
          : html`<${CaseForm} item=${latest} fields=${fields} onChange=${(fields) => change({ fields })} />`}
        ${!asText && COMMENT.test(latest.text ?? "") &&
        html`<p class="warning">Saving from the form drops the comments in this case's YAML.</p>`}
        ${isOvertaken && html`<${Theirs} item=${latest} />`}
        <${Alert} error=${explain(save.error)} />
        <div class="row">
          <${Button} type="submit" kind="primary" busy=${save.busy}>${isOvertaken ? "Replace theirs" : "Save"}<//>
          <${Button} onClick=${close}>${edit ? "Discard my changes" : "Close"}<//>
          ${item.id && !edit && html`
            <${Button} kind="quiet" onClick=${() => setWantsText(!asText)}>
              Edit ${asText ? "in the form" : "as YAML"}
            <//>
          `}
        </div>
      <//>
    <//>
  `;
}
