// A task's UI actions. One that takes arguments asks for them first.

import { el, fill } from "../dom.js";
import { words } from "../format.js";
import { alertLine, button, field, handler } from "../widgets.js";

export function actionBar(conversation) {
  const alert = alertLine();
  const question = el("div.stack");
  const run = (name, values) => conversation.send({ action: { name, arguments: values } });

  function ask(action, opener) {
    const inputs = action.arguments.map((name) => [name, el("input", { required: true, dir: "auto" })]);
    const close = () => {
      fill(question);
      opener.focus();
    };
    const onsubmit = handler(alert, async () => {
      await run(action.name, Object.fromEntries(inputs.map(([name, input]) => [name, input.value])));
      close();
    });
    const onkeydown = (event) => event.key === "Escape" && close();
    const fields = inputs.map(([name, input]) => field(words(name), input));
    const attributes = { onsubmit, onkeydown, "aria-label": action.label };
    fill(question, el("form.row.inline", attributes, fields, el("button.primary", "Apply"), button("Cancel", close)));
    inputs[0][1].focus();
  }

  const actions = conversation.task.actions.filter(({ name }) => name !== "start");
  const buttons = actions.map((action) => {
    const use = action.arguments.length
      ? (event) => ask(action, event.currentTarget)
      : handler(alert, () => run(action.name));
    return button(action.arguments.length ? `${action.label}…` : action.label, use, "chip");
  });

  function update() {
    actions.forEach((action, place) => (buttons[place].disabled = action.needs_draft && !conversation.drafts.size));
  }

  const row = el("div.row", { role: "group", "aria-label": "Actions" }, buttons);
  return { node: el("div.foot.stack", alert, question, row), update };
}
