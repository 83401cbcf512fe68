// What to do when the published task has changed under one's own changes.

import { html, useMemo, useState } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";
import { ConfirmedButton, Dialog } from "../ui/dialog.js";
import { DownloadButton } from "../ui/transfer.js";
import { Diff } from "../versions/diff.js";
import { joined } from "./joining.js";

const APART = "You changed different things, so both sets of changes can be kept.";
const CLASH = "You both changed the same part. To keep some of theirs, copy it into your text, then keep only yours.";

export function whatHappened({ base, published }) {
  if (!published) return "This task was deleted while you were editing it.";
  return base
    ? "Another version was published while you were editing."
    : "A task with this name was published while you were writing yours.";
}

/** No choice publishes anything. `onSettled` follows one that leaves changes to publish. */
export function Conflict({ task, onSettled, onClose }) {
  // A choice is about the version that was shown. If a later one comes meanwhile, it is a conflict of its own.
  const [{ base, published }] = useState(task);
  const { text } = task;
  const merged = useMemo(() => base && published && joined(base.text, text, published.text), [text]);
  function settle(next) {
    task.rebase(next, published);
    onSettled();
  }
  function takeTheirs() {
    task.discard();
    onClose();
  }
  return html`
    <${Dialog} title=${published ? "This task has changed" : "This task was deleted"} wide=${Boolean(published)}
      onClose=${onClose}>
      <p>${whatHappened({ base, published })} Your text is kept.</p>
      ${
        published &&
        html`
        <h3>What they changed</h3>
        <${Diff} before=${base?.text ?? ""} after=${published.text} beforeLabel="When you began"
          afterLabel="Published now" />
        <details>
          <summary>What you changed</summary>
          <${Diff} before=${base?.text ?? ""} after=${text} beforeLabel="When you began" afterLabel="Your text" />
        </details>
        <p class=${merged ? "success" : "warning"}>${merged ? APART : CLASH}</p>
        <small>Nothing is published yet. With “Keep only mine”, publishing will overwrite their changes.</small>
      `
      }
      <div class="row">
        ${merged && html`<${Button} kind="primary" onClick=${() => settle(merged)}>Merge both<//>`}
        <${Button} onClick=${() => settle(text)}>${published ? "Keep only mine" : "Keep mine as a new task"}<//>
        <${ConfirmedButton} label=${published ? "Take theirs" : "Discard mine"} title="Discard your changes?"
          confirm="Discard" onConfirm=${takeTheirs}>
          <p>Your unpublished changes will be lost.</p>
          <div class="row"><${DownloadButton} name="${task.name}.yaml" text=${text}>Download your text first<//></div>
        <//>
        <${Button} onClick=${onClose}>Decide later<//>
      </div>
    <//>
  `;
}
