// The page on which a conversation with one task begins.

import { html, useRef } from "../../vendor/preact.js";
import { get, path, post } from "../api/requests.js";
import { StartForm, useFormLanguage } from "../conversation/start-form.js";
import { address, go } from "../ui/address.js";
import { useKey } from "../ui/key.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Heading } from "../ui/notices.js";
import { playgroundMark } from "./recent.js";

export function Page({ name }) {
  const key = useKey();
  const keptAs = `playground/${encodeURIComponent(name)}`;
  const [language] = useFormLanguage(keptAs);
  const loaded = useLoad(() => get(path`tasks/${name}`, { language }), [language]);
  // The form stays, with its focus, while it is read in another language.
  const last = useRef();
  last.current = loaded.data ?? last.current;
  const task = last.current;

  const create = (given) => post("conversations", { ...given, task: name, metadata: playgroundMark(key) });
  const form = () => html`
    <p class="muted" dir="auto">${task.description}</p>
    ${task.warnings.map((warning) => html`<p class="warning">${warning}</p>`)}
    <${StartForm} task=${task} keptAs=${keptAs} create=${create} onStarted=${(id) => go(address(["chat", id]))} />
  `;
  return html`
    <div class="page slim">
      <a href="#/">← All tasks</a>
      <${Heading} title=${task?.title ?? "Start a conversation"}>
        ${task && key.scopes.includes("tasks") && html`<a href=${address(["workbench", name])}>Edit the task</a>`}
      <//>
      <${Loaded} from=${{ ...loaded, data: task }}>${form}<//>
    </div>
  `;
}
