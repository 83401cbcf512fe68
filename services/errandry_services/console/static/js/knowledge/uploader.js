// Adding files to a collection, by choosing them or by dropping them anywhere on the page.

import { html, useEffect, useRef, useState } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";
import { add, dismiss, replace, retry, useUploads } from "./uploads.js";

const CLASH = "A document has this name already. Replacing it cannot be undone.";
const FOLDER = "This is a folder. Open it, and add the files in it.";

/** Whether files are being dragged over the window. A drop that missed a smaller target would open the file instead. */
function useDrop(collection) {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const stop = new AbortController();
    function listen(type, handle) {
      const listener = (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        handle(event);
      };
      addEventListener(type, listener, { signal: stop.signal });
    }
    listen("dragover", () => setOver(true));
    listen("dragleave", (event) => event.relatedTarget || setOver(false));
    listen("drop", ({ dataTransfer }) => {
      setOver(false);
      for (const item of [...dataTransfer.items].filter(({ kind }) => kind === "file")) {
        add(collection, item.getAsFile(), item.webkitGetAsEntry()?.isDirectory ? new Error(FOLDER) : undefined);
      }
    });
    return () => stop.abort();
  }, [collection]);
  return isOver;
}

export function Uploader({ collection, onSent }) {
  const [uploads, isOver, input, zone] = [useUploads(collection, onSent), useDrop(collection), useRef(), useRef()];
  const clashes = uploads.filter(({ state }) => state === "exists");
  function choose({ currentTarget }) {
    for (const file of currentTarget.files) add(collection, file);
    currentTarget.value = ""; // So that the same file can be chosen again.
  }
  /** Each of these buttons goes away once it is pressed, so the focus moves first. */
  const button = (label, act, items, name) => {
    function press() {
      zone.current.focus({ preventScroll: true });
      for (const item of items) act(item);
    }
    return html`<${Button} aria-label=${name && `${label} ${name}`} onClick=${press}>${label}<//>`;
  };
  function line(item) {
    const { file, state, error } = item;
    const one = (label, act) => button(label, act, [item], file.name);
    const [note, buttons] = {
      waiting: [html`<small>Waiting</small>`, one("Skip", dismiss)],
      sending: [html`<span class="progress">Sending</span>`],
      exists: [
        html`<p class="knowledge-clash" role="alert">${CLASH}</p>`,
        [one("Replace", replace), one("Skip", dismiss)],
      ],
      failed: [
        html`<p class="field-error" role="alert">Not added. ${error?.message}</p>`,
        [error?.transient && one("Try again", retry), one("Dismiss", dismiss)],
      ],
    }[state];
    return html`
      <li>
        <div class="knowledge-about"><strong dir="auto">${file.name}</strong>${note}</div>
        <div class="row">${buttons}</div>
      </li>
    `;
  }
  return html`
    <section class="stack" aria-label="Add documents" ref=${zone} tabindex="-1">
      <div class="knowledge-drop ${isOver ? "over" : ""}">
        <${Button} kind="primary" onClick=${() => input.current.click()}>Add files<//>
        <small>Or drop them here. PDF, Word, Excel, HTML, CSV, Markdown and plain text can be read.</small>
        <input type="file" multiple hidden ref=${input} onChange=${choose} />
      </div>
      ${clashes.length > 1 &&
      html`<div class="row">
        ${button(`Replace all ${clashes.length}`, replace, clashes)} ${button("Skip all", dismiss, clashes)}
      </div>`}
      ${uploads.length > 0 && html`<ul class="card knowledge-list">${uploads.map(line)}</ul>`}
    </section>
  `;
}
