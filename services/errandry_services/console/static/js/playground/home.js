// The playground's first page: where this key left off, and the tasks that it can try.

import { html } from "../../vendor/preact.js";
import { all } from "../api/requests.js";
import { address } from "../ui/address.js";
import { useKey } from "../ui/key.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Empty, Heading } from "../ui/notices.js";
import { Recent } from "./recent.js";

export function Page({ query }) {
  const tasks = useLoad(() => all("tasks"), []);
  const hint = useKey().scopes.includes("tasks")
    ? html`Write one in <a href="#/workbench">the workbench</a>.`
    : "They appear here once someone has published one.";
  const tiles = (items) =>
    items.length ? html`<ul class="tasks">${items.map(tile)}</ul>` : html`<${Empty} title="No tasks yet">${hint}<//>`;
  return html`
    <div class="page">
      <${Heading} title="Playground" />
      <${Recent} showsMany=${query.recent === "all"} />
      <section class="stack" aria-labelledby="tasks">
        <h2 id="tasks">Pick a task</h2>
        <${Loaded} from=${tasks}>${tiles}<//>
      </section>
    </div>
  `;
}

const badge = (tool) => html`<code class="badge" title="A tool that this task may use">${tool}</code>`;

const tile = (task) => html`
  <li>
    <a class="card" href=${address(["tasks", task.name])}>
      <span class="icon" aria-hidden="true">${task.icon ?? [...task.title][0]}</span>
      <h3 dir="auto">${task.title}</h3>
      <p class="muted" dir="auto">${task.description}</p>
      <div class="row">${task.tools.map(badge)}</div>
    </a>
  </li>
`;
