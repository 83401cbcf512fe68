// The files of the message that is being written. Each is uploaded at once, and from then on outlasts a reload.

import { html, useEffect, useRef, useState } from "../../vendor/preact.js";
import { upload } from "../api/requests.js";
import { Button } from "../ui/controls.js";
import { readKept, useKept } from "../ui/kept.js";
import { IconButton } from "./icons.js";

const MOST_FILES = 20;
const NONE = [];

/** `uploaded` are `{id, name}`, and `pending` are `{file, error}`. */
export function useAttachments(keptAs) {
  const [uploaded, setUploaded] = useKept(keptAs, NONE);
  const [{ error }, setNotice] = useState({});
  const pending = useRef(new Set()).current;
  const changed = (error) => setNotice({ error });

  useEffect(() => {
    const warn = (event) => pending.size && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, []);

  function start(item) {
    item.error = null;
    item.done = upload("POST", "files", item.file).then(
      ({ id, name }) => pending.delete(item) && setUploaded((now) => [...now, { id, name }]),
      (failure) => (item.error = failure),
    );
    item.done.then(() => setNotice((notice) => ({ ...notice })));
    pending.add(item);
    changed();
  }

  function add(files) {
    const room = MOST_FILES - uploaded.length - pending.size;
    for (const file of [...files].slice(0, room)) start({ file });
    if (files.length > room) changed(`A message takes ${MOST_FILES} files at most. Send the others in the next one.`);
  }

  async function whenUploaded() {
    await Promise.all([...pending].map(({ done }) => done));
    const failed = [...pending].find(({ error }) => error);
    if (failed) throw new Error(`${failed.file.name} is not uploaded. Try it again, or remove it.`);
    return readKept(keptAs) ?? NONE;
  }

  // The server deletes an upload that no message has taken.
  function forget(items) {
    for (const item of items) pending.delete(item);
    setUploaded((now) => now.filter(({ id }) => !items.some((item) => item.id === id)));
    changed();
  }
  return { uploaded, pending: [...pending], error, add, retry: start, forget, whenUploaded };
}

export function AttachmentList({ attachments: { uploaded, pending, retry, forget }, onRemove }) {
  function row(item) {
    const { name } = item.file ?? item;
    function remove() {
      forget([item]);
      onRemove();
    }
    return html`
      <li key=${item.id ?? item}>
        <span class="clipped" dir="auto" title=${name}>${name}</span>
        ${item.file && !item.error && html`<span class="progress" role="status">Uploading</span>`}
        ${item.error &&
        html`<${Button} kind="quiet" aria-label="Try again: ${name}" onClick=${() => retry(item)}>Try again<//>`}
        <${IconButton} icon="remove" label="Remove ${name}" onClick=${remove} />
        ${item.error && html`<small class="field-error" role="alert">${item.error.message}</small>`}
      </li>
    `;
  }
  const items = [...uploaded, ...pending];
  return items.length > 0 && html`<ul class="composer-files" aria-label="Files to send">${items.map(row)}</ul>`;
}
