// One bubble of the chat, and a stored message in it.

import { html, useMemo } from "../../vendor/preact.js";
import { path } from "../api/requests.js";
import { Button } from "../ui/controls.js";
import { Moment, words } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Prose } from "../ui/notices.js";
import { DownloadButton } from "../ui/transfer.js";
import { SourceList } from "./sources.js";
import { SPEAKERS } from "./speakers.js";

/** `from` is the role of whoever wrote it, and `role` that of whoever is reading. */
export function Entry({ from, role, at, children, ...rest }) {
  const isYou = from === "user" && role === "user";
  const isNamed = !isYou && !["assistant", "tool"].includes(from);
  return html`
    <div class="entry ${from} ${from === role ? "own" : ""}" ...${rest}>
      ${isNamed
        ? html`<small class="entry-from">
            <strong>${SPEAKERS[from]}</strong> ${at && html`<${Moment} at=${at} />`}
          </small>`
        : html`<span class="unseen">${isYou ? "You" : SPEAKERS[from]}: </span>`}
      ${children}
    </div>
  `;
}

export const DraftChip = ({ version, onVersion }) =>
  version ? html`<${Button} kind="chip" onClick=${() => onVersion(version)}>Draft, version ${version}<//>` : null;

export const MessageEntry = (props) => useMemo(() => stored(props), [props.message, props.task, props.role]);

function stored({ message, task, role, onVersion }) {
  const { role: from, text, action, tool, status } = message;
  const label = action && (task.actions.find(({ name }) => name === action)?.label ?? words(action));
  const tag = label ?? (tool && `${tool}: ${status ?? "proposed"}`);
  return html`
    <${Entry} from=${from} role=${role} at=${message.created_at}>
      ${tag && html`<strong>${tag}</strong>`}
      ${text && (from === "assistant" ? html`<${Markdown} text=${text} />` : html`<${Prose}>${text}<//>`)}
      <${Files} files=${message.attachments} />
      <${SourceList} sources=${message.sources} />
      <${DraftChip} version=${message.draft_version} onVersion=${onVersion} />
    <//>
  `;
}

function Files({ files }) {
  const item = ({ id, name, status, error }) => html`
    <li key=${id}>
      <${DownloadButton} kind="chip" title="Download" dir="auto" name=${name}
        path=${path`files/${id}/content`}>${name}<//>
      ${error
        ? html`<small class="field-error">${error.detail}</small>`
        : status !== "ready" && html`<small>Being read…</small>`}
    </li>
  `;
  return files.length > 0 && html`<ul class="chat-files" aria-label="Attachments">${files.map(item)}</ul>`;
}
