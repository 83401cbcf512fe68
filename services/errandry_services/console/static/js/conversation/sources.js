// The sources that a message, a draft or a tool's result was written from.

import { html } from "../../vendor/preact.js";
import { OutsideLink } from "../ui/notices.js";
import { DownloadButton } from "../ui/transfer.js";

const OWN_DOCUMENT = /^\/v1\/(knowledge\/[^/?#]+\/documents\/[^/?#]+\/content)$/;

function Source({ title, url, page }) {
  const own = title && url?.match(OWN_DOCUMENT)?.[1];
  const label = page ? `${title}, page ${page}` : title;
  if (own) return html`<${DownloadButton} kind="chip" name=${title.split("/").at(-1)} path=${own}>${label}<//>`;
  // A title may claim to be anything, so the host that the link leads to stands beside it.
  const host = title && URL.canParse(url) && new URL(url).host;
  return html`<${OutsideLink} href=${url}>${title}<//>${host && html` <small>${host}</small>`}`;
}

export const SourceList = ({ sources }) =>
  sources?.length > 0 &&
  html`<div class="sources">
    <strong>Sources</strong>
    <ol aria-label="Sources">${sources.map((source) => html`<li><${Source} ...${source} /></li>`)}</ol>
  </div>`;
