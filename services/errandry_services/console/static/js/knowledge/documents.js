// A collection's documents, each with its status.

import { html, useRef, useState } from "../../vendor/preact.js";
import { remove } from "../api/requests.js";
import { setQuery } from "../ui/address.js";
import { Button, Field } from "../ui/controls.js";
import { ConfirmedButton } from "../ui/dialog.js";
import { counted, Moment } from "../ui/format.js";
import { Badge } from "../ui/notices.js";
import { DownloadButton } from "../ui/transfer.js";
import { documentPath } from "./names.js";

const AT_ONCE = 20;
const STATUSES = { failed: "Failed", processing: "Being read", ready: "Ready" };

function size(bytes) {
  const [unit, per] = bytes < 1e3 ? ["bytes", 1] : bytes < 1e6 ? ["kB", 1e3] : ["MB", 1e6];
  return `${(bytes / per).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${unit}`;
}

export function Documents({ documents, filter, onDeleted }) {
  const [shown, setShown] = useState(AT_ONCE);
  const title = useRef();
  const matching = documents.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  // In a long list, those that need attention would be out of sight.
  const isReady = ({ status }) => status === "ready";
  if (matching.length > AT_ONCE) matching.sort((first, second) => isReady(first) - isReady(second));
  const tally = Object.entries(STATUSES).flatMap(([status, label]) => {
    const count = documents.filter((one) => one.status === status).length;
    return count ? [`${count.toLocaleString()} ${label.toLowerCase()}`] : [];
  });
  async function afterDeletion() {
    await onDeleted();
    requestAnimationFrame(() => title.current?.focus()); // The button that had the focus is gone.
  }
  const item = (one) => html`<${Document} key=${one.name} ...${one} onDeleted=${afterDeletion} />`;
  return html`
    <section class="stack" aria-label="Documents">
      <div class="row spread">
        <h2 ref=${title} tabindex="-1">Documents</h2>
        <small role="status">${tally.reverse().join(", ")}</small>
      </div>
      ${(filter || documents.length > AT_ONCE) &&
      html`<${Field} type="search" label="Filter by name" value=${filter}
        onValue=${(name) => setQuery({ name }, { replace: true })} />`}
      ${matching.length
        ? html`<ul class="card knowledge-list">
            ${matching.slice(0, shown).map(item)}
          </ul>`
        : html`<p class="muted">No document has this in its name.</p>`}
      ${matching.length > shown &&
      html`<div class="row">
        <${Button} onClick=${() => setShown(shown + 5 * AT_ONCE)}>Show more<//>
        <small>${shown.toLocaleString()} of ${matching.length.toLocaleString()}</small>
      </div>`}
    </section>
  `;
}

function Document({ onDeleted, ...file }) {
  const { collection, name, status, error, is_searched, in_folder, pages, unread_pages: scans } = file;
  const unread = `${scans.slice(0, 20).join(", ")}${scans.length > 20 ? " and more" : ""}`;
  const at = documentPath(collection, name);
  const hasEarlier = is_searched && status !== "ready";
  async function erase() {
    try {
      await remove(at);
    } catch (refusal) {
      if (refusal.code !== "document_not_found") throw refusal; // Another tab or an earlier try has deleted it.
    }
    await onDeleted();
  }
  return html`
    <li>
      <div class="knowledge-about">
        <div class="row">
          <strong dir="auto">${name}</strong>
          <${Badge} status=${status}>${STATUSES[status] ?? status}<//>
          ${in_folder && html`<${Badge}>From the server's folder<//>`}
        </div>
        <small>
          ${size(file.size)}${pages > 0 && ` · ${counted(pages, "page")}`} · <${Moment} at=${file.created_at} />
          ${in_folder && " · Only the operator can change it, in its file."}
        </small>
        ${error && html`<p class="field-error">${error.detail}</p>`}
        ${hasEarlier &&
        html`<small>The earlier version is still searched, and is the one that you can download.</small>`}
        ${unread && html`<small>Only a scan, and so not searched: page ${unread}.</small>`}
      </div>
      <div class="row">
        <${DownloadButton} name=${name.split("/").at(-1)} path="${at}/content" aria-label="Download ${name}" />
        ${!in_folder &&
        html`
          <${ConfirmedButton} kind="quiet" label="Delete" aria-label="Delete ${name}" title="Delete this document?"
            onConfirm=${erase}>
            <p>
              <strong><bdi>${name}</bdi></strong> will be deleted from <bdi>${collection}</bdi>, and tasks will no
              longer answer from it. This cannot be undone.
            </p>
          <//>
        `}
      </div>
    </li>
  `;
}
