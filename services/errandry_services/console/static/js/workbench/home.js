// The workbench's list of tasks and bases, with those that have unpublished changes first.

import { html, useState } from "../../vendor/preact.js";
import { address, setQuery } from "../ui/address.js";
import { Button, Field } from "../ui/controls.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Empty, Heading } from "../ui/notices.js";
import { Badges } from "./badges.js";
import { readable, textAt } from "./document.js";
import { NewTask } from "./new-task.js";
import { listTasks } from "./options.js";
import { unpublished, unpublishedNames } from "./text.js";

const LOOK_EVERY_MS = 30_000;

function rows(tasks) {
  const changed = new Set(unpublishedNames());
  const listed = tasks.map((task) => ({ ...task, published: task, isChanged: changed.delete(task.name) }));
  const fresh = [...changed].map((name) => {
    const doc = readable(unpublished(name).text);
    const title = doc && textAt(doc, ["task_displayed_data", 0, "name_for_user"]);
    return {
      name,
      title: title || name,
      description: doc ? textAt(doc, ["definition_for_system"]) : "",
      published: null,
      isChanged: true,
    };
  });
  return [...fresh, ...listed].sort(
    (one, other) => other.isChanged - one.isChanged || one.title.localeCompare(other.title),
  );
}

const Row = ({ name, title, description, icon, published, isChanged }) => html`
  <li>
    <span class="bench-icon" aria-hidden="true">${icon || [...title][0]}</span>
    <div>
      <a href=${address(["workbench", name])} dir="auto">${title}</a> <code class="muted">${name}</code>
      <small class="clipped" dir="auto" title=${description}>${description}</small>
    </div>
    <div class="row"><${Badges} published=${published} isChanged=${isChanged} /></div>
  </li>
`;

export function Page({ query: { q = "" } }) {
  const tasks = useLoad(listTasks, [], { every: LOOK_EVERY_MS });
  const [isAdding, setAdding] = useState(false);
  function list(found) {
    const shown = rows(found).filter((row) =>
      `${row.title} ${row.name} ${row.description}`.toLowerCase().includes(q.trim().toLowerCase()),
    );
    if (shown.length)
      return html`<ul class="card bench-tasks">${shown.map((row) => html`<${Row} key=${row.name} ...${row} />`)}</ul>`;
    return q
      ? html`<${Empty} title="No task matches">Try fewer words.<//>`
      : html`<${Empty} title="No tasks yet">Press “New task” to write the first.<//>`;
  }
  return html`
    <div class="page">
      <${Heading} title="Workbench"><${Button} kind="primary" onClick=${() => setAdding(true)}>New task<//><//>
      <${Field} label="Find a task" type="search" value=${q}
        onValue=${(value) => setQuery({ q: value }, { replace: true })} />
      <${Loaded} from=${tasks}>${list}<//>
      ${isAdding && html`<${NewTask} tasks=${tasks.data ?? []} onClose=${() => setAdding(false)} />`}
    </div>
  `;
}
