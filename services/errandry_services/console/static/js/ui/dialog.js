// Modal dialogs. The browser holds the focus in one, closes it on Esc, and then gives the focus back.

import { html, useId, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { useAction } from "./action.js";
import { Button } from "./controls.js";
import { Alert } from "./notices.js";

/** Open for as long as it is rendered. */
export function Dialog({ title, wide, onClose, children }) {
  const [id, node] = [useId(), useRef()];
  useLayoutEffect(() => {
    const [dialog, opener] = [node.current, document.activeElement];
    dialog.showModal();
    return () => {
      dialog.close();
      opener?.focus();
      // What the dialog did may have removed the button that opened it.
      setTimeout(() => document.activeElement === document.body && document.querySelector("main").focus());
    };
  }, []);
  function cancel(event) {
    event.preventDefault();
    onClose();
  }
  return html`
    <dialog ref=${node} class=${wide && "wide"} aria-labelledby=${id} onCancel=${cancel}>
      <div class="stack"><h2 id=${id} dir="auto">${title}</h2>${children}</div>
    </dialog>
  `;
}

/** Asks before `onConfirm`, and stays open with the error if that fails. `children` say what will happen. */
export function Confirmation({ title, confirm, onConfirm, onClose, children }) {
  const action = useAction(async () => {
    await onConfirm();
    onClose();
  });
  return html`
    <${Dialog} title=${title} onClose=${onClose}>
      ${children}
      <${Alert} error=${action.error} />
      <div class="row">
        <${Button} kind="danger" busy=${action.busy} onClick=${() => action.run()}>${confirm}<//>
        <${Button} autofocus onClick=${onClose}>Cancel<//>
      </div>
    <//>
  `;
}

/** A button that opens a Confirmation. */
export function ConfirmedButton({ label, kind = "danger", "aria-label": name, confirm = label, ...rest }) {
  const [asking, setAsking] = useState(false);
  return html`
    <${Button} kind=${kind} aria-label=${name} onClick=${() => setAsking(true)}>${label}<//>
    ${asking && html`<${Confirmation} confirm=${confirm} onClose=${() => setAsking(false)} ...${rest} />`}
  `;
}
