// A task's history: what changed between any two versions, and the way back to an earlier one.

import { html, useEffect, useState } from "../../vendor/preact.js";
import { all, get, path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button, Field } from "../ui/controls.js";
import { Confirmation, ConfirmedButton } from "../ui/dialog.js";
import { Moment } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Alert, Badge, Empty } from "../ui/notices.js";
import { Diff } from "./diff.js";

const EDITOR = "editor";

/**
 * `current` is the published TaskText, if there is one, and `text` the editor's. `onRolledBack` is to read `current`
 * again, also after a refusal, since it may be out of date. `onUse` gets a version's text to put in the editor.
 */
export function Versions({ name, current, ...rest }) {
  const history = useLoad(async () => (current ? all(path`tasks/${name}/versions`) : []), [name, current?.in_folder]);
  // The list stays meanwhile, and so does the keyboard's focus in it.
  useEffect(() => void (history.data && history.reload()), [current?.revision, current?.version]);
  const shown = (entries) =>
    current && entries.length
      ? html`<${History} name=${name} current=${current} entries=${entries} ...${rest} />`
      : html`<${Empty} title="No versions yet">Each time that you publish, a version is kept here.<//>`;
  return html`<div class="versions stack"><${Loaded} from=${history}>${shown}<//></div>`;
}

function History({ name, current, entries, text = current.text, onRolledBack, onUse }) {
  const isEdited = text !== current.text;
  const ids = entries.map((entry) => String(entry.number));
  const changeOf = (index) => ({ from: ids[index + 1] ?? ids[index], to: ids[index] });
  const [chosen, setChosen] = useState();
  const [rollback, setRollback] = useState();
  const { from, to } = chosen ?? (isEdited ? { from: ids[0], to: EDITOR } : changeOf(0));

  const entryOf = (id) => entries[ids.indexOf(id)];
  const label = (id) => (id === EDITOR ? "Your text" : `Version ${id}`);
  const textOf = async (id) => entryOf(id)?.text ?? (await get(path`tasks/${name}/text`, { number: id })).text;
  const useText = (id) => {
    const loaded = useLoad(async () => (id === EDITOR ? "" : textOf(id)), [name, id]);
    return id === EDITOR ? { data: text } : loaded;
  };
  const [before, after] = [useText(from), useText(to)];
  const isInherited =
    before.data === after.data && entryOf(from) && entryOf(to) && entryOf(from).version !== entryOf(to).version;
  const difference = () => html`
    <${Diff} key="${from} ${to}" before=${before.data} after=${after.data}
      beforeLabel=${label(from)} afterLabel=${label(to)} />
    ${isInherited && html`<small>The text is the same, but the task that it extends has changed.</small>`}
  `;

  const use = async ({ number }) => onUse(await textOf(String(number)));
  const askFor = ({ number, version }) => setRollback({ number, version, base_revision: current.revision });
  async function rollBack() {
    try {
      await post(path`tasks/${name}/rollback`, rollback);
      setChosen();
    } finally {
      await onRolledBack?.();
    }
  }
  const item = (entry, index) => html`
    <${Entry} key=${entry.number} entry=${entry} isNewest=${index === 0} isEdited=${isEdited}
      isShown=${to === ids[index]} onShow=${ids[index + 1] && (() => setChosen(changeOf(index)))}
      onUse=${onUse && (() => use(entry))} onRollBack=${!current.in_folder && (() => askFor(entry))} />
  `;
  const options = [EDITOR, ...ids].map((id) => ({ value: id, label: label(id) }));
  return html`
    <ol class="versions-list" aria-label="Versions" tabindex="0">${entries.map(item)}</ol>
    ${current.in_folder &&
    html`<small>This task comes from a file on the server, so it can be rolled back only there.</small>`}
    <div class="row inline">
      <${Field} label="Compare" options=${options} value=${from} onValue=${(from) => setChosen({ from, to })} />
      <${Field} label="With" options=${options} value=${to} onValue=${(to) => setChosen({ from, to })} />
    </div>
    <${Loaded} from=${before}>${() => html`<${Loaded} from=${after}>${difference}<//>`}<//>
    ${rollback && html`
      <${Confirmation} title="Roll back to version ${rollback.number}?" confirm="Roll back"
        onConfirm=${rollBack} onClose=${() => setRollback()}>
        <p>New conversations will use it at once, and tasks that extend this one will follow.</p>
        <p>The later versions stay in the history.</p>
      <//>
    `}
  `;
}

function Entry({ entry, isNewest, isEdited, isShown, onShow, onUse, onRollBack }) {
  const { number, created_at, saved_by, is_base } = entry;
  const use = useAction(onUse);
  const useName = `Edit version ${number}`;
  const useButton = isEdited
    ? html`
        <${ConfirmedButton} kind="quiet" label="Edit" aria-label=${useName} title="Replace your text?"
          confirm="Replace it" onConfirm=${onUse}>
          <p>Version ${number} takes the place of your unpublished changes in the editor. Nothing is published.</p>
        <//>
      `
    : !isNewest &&
      html`<${Button} kind="quiet" aria-label=${useName} busy=${use.busy} onClick=${() => use.run()}>Edit<//>`;
  return html`
    <li class=${isShown ? "shown" : undefined}>
      <div>
        <div class="row">
          <strong>Version ${number}</strong>
          ${isNewest && html`<${Badge} tone="good">${is_base ? "Current" : "In service"}<//>`}
        </div>
        <small><${Moment} at=${created_at} />${saved_by && html` by <bdi>${saved_by}</bdi>`}</small>
      </div>
      <div class="row">
        ${onShow && html`<${Button} kind="quiet" aria-label="Changes in version ${number}"
          aria-pressed=${isShown} onClick=${onShow}>Changes<//>`}
        ${onUse && useButton}
        ${!isNewest && onRollBack && html`<${Button} kind="quiet" aria-label="Roll back to version ${number}"
          onClick=${onRollBack}>Roll back<//>`}
      </div>
      <${Alert} error=${use.error} />
    </li>
  `;
}
