// Getting things out of the page: to the clipboard, or to a file.

import { html, useState } from "../../vendor/preact.js";
import { open } from "../api/requests.js";
import { useAction } from "./action.js";
import { Button } from "./controls.js";
import { Alert } from "./notices.js";

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page on plain http has only the older command.
  function fill(event) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) throw new Error();
}

export function CopyButton({ text, kind = "quiet", children = "Copy", ...rest }) {
  const [copied, setCopied] = useState(false);
  const action = useAction(async () => {
    await copy(text).catch(() => {
      throw new Error("The browser does not allow copying. Select the text instead.");
    });
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  });
  return html`
    <${Button} kind=${kind} aria-live="polite" onClick=${action.run} ...${rest}>${copied ? "Copied" : children}<//>
    <${Alert} error=${action.error} />
  `;
}

/** Saves `text`, or what the API has at `path`, which a link cannot fetch since it sends no key. */
export function DownloadButton({ name, text, path, kind = "quiet", children = "Download", ...rest }) {
  const action = useAction(async () => {
    const content = path ? await (await open(path)).blob() : text;
    // With no type of its own, so that it could never open as a page of this site.
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return html`
    <${Button} kind=${kind} busy=${action.busy} onClick=${action.run} ...${rest}>${children}<//>
    <${Alert} error=${action.error} />
  `;
}
