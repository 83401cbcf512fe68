// What a message or a draft points to: its files, and the sources that it was written from.

import { html } from "../../vendor/preact.js";
import { path } from "../api/requests.js";
import { OutsideLink } from "../ui/notices.js";
import { DownloadButton } from "../ui/transfer.js";

const OWN_DOCUMENT = /^\/v1\/(knowledge\/[^/?#]+\/documents\/[^/?#]+\/content)$/;

export function Files({ files }) {
  const item = ({ id, name, status, error }) => html`
    <li key=${id}>
      <${DownloadButton} kind="chip" title="Download" dir="auto" name=${name} path=${path`files/${id}/content`}>${name}<//>
      ${error ? html`<small class="field-error">${error.detail}</small>` : status !== "ready" && html`<small>Being read…</small>`}
    </li>
  `;
  return files.length > 0 && html`<ul class="chat-files" aria-label="Attachments">${files.map(item)}</ul>`;
}

function Source({ title, url, page }) {
  const own = title && url?.match(OWN_DOCUMENT)?.[1];
  const label = page ? `${title}, page ${page}` : title;
  if (own) return html`<${DownloadButton} kind="chip" name=${title.split("/").at(-1)} path=${own}>${label}<//>`;
  // A title may claim to be anything, so the host that the link leads to stands beside it.
  const host = title && URL.canParse(url) && new URL(url).host;
  return html`<${OutsideLink} href=${url}>${title}<//>${host && html` <small>${host}</small>`}`;
}

export const Sources = ({ sources }) =>
  sources?.length > 0 &&
  html`<div class="sources">
    <strong>Sources</strong>
    <ol aria-label="Sources">${sources.map((source) => html`<li><${Source} ...${source} /></li>`)}</ol>
  </div>`;
