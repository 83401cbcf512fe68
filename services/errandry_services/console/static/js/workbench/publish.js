// Shows what publishing would do, and then does it.

import { html, useState } from "../../vendor/preact.js";
import { path, put } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { address, go } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Alert } from "../ui/notices.js";
import { Diff } from "../versions/diff.js";
import { checkText, errorsIn } from "./check.js";
import { DiagnosticList } from "./diagnostics.js";
import { publishedText, unpublished } from "./text.js";
import { endTrial } from "./trials.js";

const HAS_ERRORS = "This cannot be published until its errors are mended.";
const taken = (name) => `A task is named “${name}” already. Choose another name, or open that task to change it.`;

function Effect({ name, newName, published }) {
  if (newName !== name && published) {
    return html`<p class="warning">You changed the name, so this publishes a new
      task, <b>${newName}</b>. <b>${name}</b> stays in service as it is, with its versions and cases, until you delete
      it.</p>`;
  }
  if (newName !== name) {
    return html`<p class="warning">This publishes the task as <b>${newName}</b>. Any cases that you saved stay under its
      first name, <b>${name}</b>.</p>`;
  }
  if (published?.in_folder) {
    return html`<p class="warning">This task comes from a file on the server. Publishing makes a copy for your
      organisation, which hides the file's task, and any later change to the file. Deleting the copy brings the file's
      task back.</p>`;
  }
  if (published?.is_base) return html`<p>The tasks that extend this base change with it.</p>`;
  return html`<p>New conversations will use this text. Those under way keep their version.</p>`;
}

/** `newName` is the one that the text gives. */
export function Publish({ task, newName: written, onPublished, onClose }) {
  // What is published is what was shown, even if another tab types on.
  const [{ name, text, base, newName }] = useState({ ...task, newName: written });
  const isRenamed = newName !== name;
  const review = useLoad(async () => {
    const check = await checkText(name, text);
    return { ...check, isTaken: Boolean(isRenamed && check.task && (await publishedText(newName))) };
  }, []);

  const publish = useAction(async () => {
    let saved;
    try {
      saved = await put(path`tasks/${newName}/text`, {
        text,
        base_revision: isRenamed ? null : (base?.revision ?? null),
      });
    } catch (error) {
      if (error.code === "stale_task" && isRenamed) throw new Error(taken(newName));
      // The page then shows the conflict in place of this dialog, or the dialog shows the errors.
      await (error.code === "stale_task" ? task.load : review).reload();
      if (error.code !== "invalid_task") throw error;
      throw new Error("The task was refused, and nothing was published.");
    }
    if (isRenamed) {
      if (unpublished(name)?.text === text) task.discard();
      endTrial(name);
      return go(address(["workbench", newName]));
    }
    await task.load.reload();
    const since = unpublished(name);
    if (since && since.text !== text) task.rebase(since.text, saved);
    onPublished();
  });

  const isReady = review.data && !review.data.isTaken && !errorsIn(review.data).length;
  const findings = (check) => html`
    <${Alert}
      error=${check.isTaken ? taken(newName) : errorsIn(check).length > 0 && HAS_ERRORS} />
    <${DiagnosticList} diagnostics=${check.diagnostics} />
  `;
  return html`
    <${Dialog} title="Publish ${newName}" wide onClose=${onClose}>
      <${Effect} name=${name} newName=${newName} published=${task.published} />
      <${Loaded} from=${review}>${findings}<//>
      <${Diff} before=${base?.text ?? ""} after=${text} beforeLabel="Published" afterLabel="Your text" />
      <${Alert} error=${publish.error} />
      <div class="row">
        <${Button} kind="primary" busy=${publish.busy || !isReady} onClick=${publish.run}>Publish now<//>
        <${Button} onClick=${onClose}>Cancel<//>
      </div>
    <//>
  `;
}
