// Discarding a task's unpublished changes, and deleting the task.

import { html } from "../../vendor/preact.js";
import { path, remove } from "../api/requests.js";
import { address, go } from "../ui/address.js";
import { ConfirmedButton } from "../ui/dialog.js";
import { forgetKept } from "../ui/kept.js";
import { endTrial } from "./trials.js";

export function DiscardButton({ task }) {
  if (!task.isChanged || !task.published) return null;
  return html`
    <${ConfirmedButton} kind="quiet" label="Discard changes" title="Discard your changes?" confirm="Discard"
      onConfirm=${task.discard}>
      <p>The text goes back to the published one, in every tab of this browser.</p>
    <//>
  `;
}

function consequence({ published, isChanged }) {
  if (!published) return "It was never published, so its text will be lost.";
  const lost = `Its earlier versions${isChanged ? " and your unpublished changes" : ""} go too, for good.`;
  if (published.hides_file) return `The task from the server's file comes back in its place. ${lost}`;
  if (published.is_base) return `Tasks that extend it keep what they have taken from it. ${lost}`;
  return `Nobody can start it any more, and conversations under way go on. ${lost}`;
}

export function DeleteButton({ task }) {
  const { name, published } = task;
  if (published === undefined || published?.in_folder) return null;
  async function erase() {
    if (published) await remove(path`tasks/${name}`);
    endTrial(name);
    go(address(["workbench"]), { replace: true });
    forgetKept(`task/${name}/`);
  }
  const title = published?.hides_file ? `Delete your copy of ${name}?` : `Delete ${name}?`;
  return html`<${ConfirmedButton} kind="quiet" label="Delete" title=${title}
    onConfirm=${erase}><p>${consequence(task)}</p><p>Any saved cases stay, for a later task of this name.</p><//>`;
}
