// The tasks that this key can try.

import { all } from "../api.js";
import { el } from "../dom.js";
import { empty, heading } from "../widgets.js";

export const taskAddress = (name) => `#/tasks/${encodeURIComponent(name)}`;

export async function pickerView() {
  const tasks = await all("tasks");
  const hint = ["Write one with ", el("code", "errandry tasks new"), ", then reload this page."];
  return el(
    "div.page",
    heading("Pick a task"),
    tasks.length ? el("ul.tasks", tasks.map(tile)) : empty("No tasks yet", hint),
  );
}

function tile(task) {
  return el(
    "li",
    el(
      "a.card",
      { href: taskAddress(task.name) },
      el("span.icon", { "aria-hidden": "true" }, task.icon ?? [...task.title][0]),
      el("h2", { dir: "auto" }, task.title),
      el("p.muted", { dir: "auto" }, task.description),
      el(
        "div.row",
        task.tools.map((tool) => el("code.badge", { title: "A tool that this task may use" }, tool)),
      ),
    ),
  );
}
