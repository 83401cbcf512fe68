// A task's page: its editor, and beside it the ways to try and compare it.

import { html, useEffect, useMemo, useRef, useState } from "../../vendor/preact.js";
import { address, setQuery } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { Loaded } from "../ui/loading.js";
import { Alert, Badge, Heading } from "../ui/notices.js";
import { DownloadButton } from "../ui/transfer.js";
import { Badges } from "./badges.js";
import { useCheck, writtenName } from "./check.js";
import { Conflict, whatHappened } from "./conflict.js";
import { readable, textAt } from "./document.js";
import { Editor } from "./editor.js";
import { edited, isJson, setValue } from "./edits.js";
import { Publish } from "./publish.js";
import { DeleteButton, DiscardButton } from "./removal.js";
import { Side } from "./side.js";
import { useTaskText } from "./text.js";

export function Page({ name, query }) {
  const task = useTaskText(name);
  if (task.text !== undefined && (task.published !== undefined || task.load.error))
    return html`<${Bench} task=${task} query=${query} />`;
  return html`
    <div class="page slim">
      <${Heading} title=${name} />
      <${Loaded} from=${task.load}>${() => html`<${Alert}
        error="There is no task with this name. It may have been deleted." />`}<//>
      <a href=${address(["workbench"])}>All tasks</a>
    </div>
  `;
}

function Bench({ task, query }) {
  const { name, text, published, isChanged, isStale } = task;
  const doc = useMemo(() => readable(text), [text]);
  const [check, editor] = [useCheck(name, text), useRef()];
  const [dialog, setDialog] = useState();
  const close = () => setDialog();
  useEffect(() => void (isChanged || close()), [isChanged]);
  const newName = writtenName(doc) || name;
  const title = (doc && textAt(doc, ["task_displayed_data", 0, "name_for_user"])) || check.valid?.task?.title || name;
  // A task under a new name overwrites nothing.
  const isConflict = dialog === "conflict" ? isStale : dialog && isStale && newName === name;
  const pane = (value, label) =>
    html`<${Button} aria-pressed=${Boolean(query.pane) === Boolean(value)}
      onClick=${() => setQuery({ pane: value }, { replace: true })}>${label}<//>`;

  return html`
    <div class="bench" data-front=${query.pane ? "side" : "editor"}>
      <${Heading} title=${title}>
        <${Badges} published=${published} isChanged=${isChanged} />
        <span role="status">${!isChanged && !published?.in_folder && html`<${Badge} tone="good">Published<//>`}</span>
        <div class="bench-actions">
          <${DiscardButton} task=${task} />
          <${DownloadButton} name="${newName}.${isJson(text) ? "json" : "yaml"}" text=${text} />
          <${DeleteButton} task=${task} />
          <${Button} kind="primary" busy=${!isChanged} onClick=${() => setDialog("publish")}>Publish<//>
        </div>
      <//>
      <${Notices} task=${task} newName=${newName} onReview=${() => setDialog("conflict")} />
      <div class="bench-switch">${pane("", "Edit")}${pane("side", "Try and review")}</div>
      <div class="bench-panes">
        <${Editor} task=${task} doc=${doc} check=${check} query=${query} handle=${editor} />
        <${Side} task=${task} check=${check} query=${query}
          onNode=${(node) => editor.current.showPath(["tree", "nodes", node])} />
      </div>
      ${
        isConflict
          ? html`<${Conflict} key=${published?.revision} task=${task}
            onSettled=${dialog === "publish" ? () => {} : close} onClose=${close} />`
          : dialog === "publish" &&
            isChanged &&
            html`<${Publish} task=${task} newName=${newName} onPublished=${close} onClose=${close} />`
      }
    </div>
  `;
}

function Notices({ task, newName, onReview }) {
  const { name, published, load } = task;
  const changeBack = () => task.edit((text) => edited(text, (doc) => setValue(doc, ["name_for_system"], name)));
  const renamed = `Under the name “${newName}” this is published as a new task, and “${name}” stays as it is.`;
  const notice = (text, label, onClick) =>
    html`<div class="warning row spread" role="status"><span>${text}</span><${Button} kind="chip"
      onClick=${onClick}>${label}<//></div>`;
  return html`
    ${load.error && notice(`${load.error.message} Your text is kept in this browser.`, "Try again", load.reload)}
    ${task.isStale && notice(whatHappened(task), "Review", onReview)}
    ${published && newName !== name && notice(renamed, "Change it back", changeBack)}
    ${published?.in_folder && html`<small class="bench-origin">This task comes from a file on the server. Publishing
      leaves the file alone, and puts your organisation's own copy in its place.</small>`}
  `;
}
