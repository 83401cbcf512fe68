// Begins a task, which stays in this browser until it is published.

import { html } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { address, go } from "../ui/address.js";
import { Button, Field, Form } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";
import { named, nameFor, STARTERS } from "./starters.js";
import { beginTask, publishedText, unpublished } from "./text.js";

const COPY = "copy/";

async function startingText(from) {
  const found = STARTERS[from] ?? (await publishedText(from.slice(COPY.length)));
  if (!found) throw new Error("The task to copy has been deleted. Choose another.");
  return found.text;
}

export function NewTask({ tasks, onClose }) {
  const [title, setTitle] = useKept("new-task/title", "");
  const [from, setFrom] = useKept("new-task/from", "blank");
  const name = nameFor(title);
  function close() {
    setTitle(undefined);
    setFrom(undefined);
    onClose();
  }
  const create = useAction(async () => {
    if (!name) throw new Error("Give the task a title with a letter or a digit in it.");
    if (unpublished(name) || (await publishedText(name)))
      throw new Error(`A task is named “${name}” already. Choose another title.`);
    beginTask(name, named(await startingText(from), name, title.trim()));
    close();
    go(address(["workbench", name], from === "tree" ? { edit: "yaml", tab: "tree" } : {}));
  });
  const options = [
    ...Object.entries(STARTERS).map(([value, { label }]) => ({ value, label })),
    ...tasks.map((task) => ({ value: COPY + task.name, label: `A copy of ${task.title}` })),
  ];
  return html`
    <${Dialog} title="New task" onClose=${onClose}>
      <${Form} class="stack" onSubmit=${create.run}>
        <${Field} label="Title" maxlength="80" value=${title} onValue=${setTitle}
          hint=${name ? `Programs will know it as ${name}.` : "Such as “Thank-you note”."} />
        <${Field} label="Begin with" options=${options} value=${from} onValue=${setFrom}
          hint="It stays in this browser until you publish it." />
        <${Alert} error=${create.error} />
        <div class="row">
          <${Button} type="submit" kind="primary" busy=${create.busy}>Create<//>
          <${Button} onClick=${close}>Cancel<//>
        </div>
      <//>
    <//>
  `;
}
