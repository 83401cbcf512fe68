// One case in the list, with its result in the run that is shown.

import { html } from "../../vendor/preact.js";
import { path, post, remove } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { ConfirmedButton } from "../ui/dialog.js";
import { useKept } from "../ui/kept.js";
import { Alert, Badge } from "../ui/notices.js";
import { keptName } from "./editor.js";
import { Expected, Result, Said } from "./story.js";
import { explain, titleOf } from "./words.js";

function standing(item, result, isRunning) {
  if (result?.passed === null && isRunning) return ["busy", "Waiting"];
  if (!result || result.passed === null) return ["plain", "Not run"];
  if (result.case_revision !== item.revision) return ["plain", "Changed"];
  return result.passed ? ["good", "Passed"] : ["bad", "Failed"];
}

export function CaseItem({ item, result, isRunning, onEdit, onRun, onChange }) {
  const [edit, setEdit] = useKept(keptName(item));
  const [tone, label] = standing(item, result, isRunning);
  const isJudged = tone === "good" || tone === "bad";
  const copy = useAction(async () => {
    onEdit(await post(path`tasks/${item.task}/cases`, { content: item.content }));
    await onChange();
  });
  async function discard() {
    await remove(path`cases/${item.id}`).catch((error) => error.code === "case_not_found" || Promise.reject(error));
    setEdit(undefined);
    await onChange();
  }
  return html`
    <li>
      <details class="case">
        <summary>
          <${Badge} tone=${tone}>${label}<//>
          <span class="clipped" dir="auto">${titleOf(item)}</span>
          ${item.id && edit && html`<${Badge} tone="warn">Unsaved<//>`}
        </summary>
        <div class="stack">
          <h3>What was said</h3>
          <${Said} content=${item.content} />
          ${isJudged && html`<h3>What happened</h3><${Result} result=${result} />`}
          ${!(isJudged && result.checks.length) &&
          html`<h3>What should happen</h3><${Expected} expect=${item.content.expect} />`}
          ${!item.id &&
          html`<small>It comes from a file on the server. A copy of yours would take its place here.</small>`}
          ${item.conversation_id &&
          html`<small>It holds a user's words, and is deleted with their conversation.</small>`}
          <div class="row">
            ${item.id
              ? html`<${Button} onClick=${() => onEdit(item)}>Edit case<//>`
              : html`<${Button} busy=${copy.busy} onClick=${() => copy.run()}>Edit a copy<//>`}
            <${Button} busy=${isRunning} onClick=${onRun}>Run this one<//>
            ${item.id && html`
              <${ConfirmedButton} label="Delete" title="Delete this case?" onConfirm=${discard}>
                <p>“${titleOf(item)}” and its results will be gone for everyone.</p>
              <//>
            `}
          </div>
          <${Alert} error=${explain(copy.error)} />
        </div>
      </details>
    </li>
  `;
}
