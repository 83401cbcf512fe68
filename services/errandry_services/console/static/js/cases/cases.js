// A task's cases: the list, and the buttons that add to it and run it.

import { html, useState } from "../../vendor/preact.js";
import { path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { useKept } from "../ui/kept.js";
import { Loaded } from "../ui/loading.js";
import { Alert, Empty } from "../ui/notices.js";
import { DownloadButton } from "../ui/transfer.js";
import { CaseEditor, keptName, newCase } from "./editor.js";
import { CaseItem } from "./item.js";
import { RunSummary, useCases } from "./run.js";
import { explain } from "./words.js";

const FolderError = ({ error }) => html`
  <details class="warning">
    <summary>The cases from the server's file cannot be shown. Tell your admin.</summary>
    <pre>${error}</pre>
  </details>
`;

/** `text` is the editor's, and `version` that text's: null if it has errors, and undefined until that is known. */
export function Cases({ name, text, version, isPublished }) {
  const loaded = useCases(name);
  const [edited, setEdited] = useState();
  const [unsaved] = useKept(keptName(newCase(name)));
  const send = useAction((address, body) => post(address, body).finally(loaded.reload));
  const start = (body) => send.run(path`tasks/${name}/case-runs`, body);

  function list({ cases: { items, folder_error: folderError }, run, results }) {
    const isRunning = run?.status === "running";
    const resultOf = (item) => results.find((one) => one.case_id === item.id && (item.id || one.name === item.name));
    const press = () => (isRunning ? send.run(path`case-runs/${run.id}/cancel`) : start({ text }));
    const row = (item) => html`
      <${CaseItem} key=${item.id ?? item.name} item=${item} result=${resultOf(item)} isRunning=${isRunning}
        onEdit=${setEdited} onRun=${() => start({ text, cases: [item.name] })} onChange=${loaded.reload} />
    `;
    return html`
      <div class="row">
        ${items.length > 0 && html`
          <${Button} kind=${isRunning ? "" : "primary"} busy=${send.busy} onClick=${press}>
            ${isRunning ? "Stop" : "Run on my text"}
          <//>
          ${isPublished && !isRunning &&
          html`<${Button} busy=${send.busy} onClick=${() => start({})}>Run on published<//>`}
        `}
        <${Button} kind=${items.length ? "quiet" : ""} onClick=${() => setEdited(newCase(name))}>
          ${unsaved ? "Finish new case" : "New case"}
        <//>
        ${items.length > 0 &&
        html`<${DownloadButton} name="${name}.jsonl" path=${path`tasks/${name}/cases/export`}>Download cases<//>`}
      </div>
      <${Alert} error=${explain(send.error)} />
      ${folderError && html`<${FolderError} error=${folderError} />`}
      ${run?.total > 0 && html`<${RunSummary} run=${run} version=${version} />`}
      ${items.length
        ? html`<ul class="case-list">${items.map(row)}</ul><small>A run asks the model, and calls no tool.</small>`
        : html`
            <${Empty} title="No cases yet">
              A case is something that a user says, and what should happen next. Run your cases after a change, to see
              whether it broke anything. Write one, or press “Save as a case” under a reply.
            <//>
          `}
    `;
  }
  return html`
    <section class="stack" aria-label="Cases">
      <${Loaded} from=${loaded}>${list}<//>
      ${edited && html`
        <${CaseEditor} item=${edited} title=${edited.id ? "Edit the case" : "New case"} onSaved=${loaded.reload}
          onClose=${() => setEdited(undefined)} />
      `}
    </section>
  `;
}
