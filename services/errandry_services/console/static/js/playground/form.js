// A task's form, which starts a conversation.

import { get, post } from "../api.js";
import { el, fill } from "../dom.js";
import { alertLine, button, field, handler, heading, select, textArea } from "../widgets.js";
import { inputField } from "./inputs.js";

export async function formView({ name }) {
  const describe = (language) => get(`tasks/${encodeURIComponent(name)}`, { language });
  const task = await describe();
  const user = userFields();
  const alert = alertLine();
  const head = el("div.stack");
  const body = el("div.stack");
  let inputs = [];

  function showTask({ title, description, form }) {
    const typed = new Map(inputs.map((input) => [input.name, input.typed?.()]));
    inputs = form.map((entry) => inputField(entry, typed.get(entry.name)));
    fill(head, heading(title), el("p.muted", { dir: "auto" }, description));
    fill(
      body,
      inputs.map(({ node }) => node),
    );
  }

  const languages = [
    { value: "", label: "As the user writes" },
    ...task.languages.map((value) => ({ value, label: value })),
  ];
  const language = select(languages, "");
  language.addEventListener(
    "change",
    handler(alert, async () => showTask(await describe(language.value))),
  );

  const begin = handler(alert, async (event) => {
    const filled = event.type === "submit" ? inputs : [];
    const values = await Promise.all(filled.map(async (input) => [input.name, await input.read()]));
    const conversation = await post("conversations", {
      task: name,
      user: { ...user.read(), language: language.value || undefined },
      inputs: Object.fromEntries(values),
    });
    if (Object.keys(conversation.inputs).length) {
      await post(`conversations/${conversation.id}/messages`, { action: { name: "start" } });
    }
    location.hash = `#/chat/${conversation.id}`;
  });

  showTask(task);
  return el(
    "div.page.slim",
    el("a", { href: "#/" }, "← All tasks"),
    head,
    task.warnings.map((warning) => el("p.warning", warning)),
    el(
      "form.card.stack",
      { onsubmit: begin },
      task.languages.length > 1 && field("Language", language),
      body,
      user.node,
      alert,
      el("div.row", el("button.primary", "Start"), task.form.length > 0 && button("Skip the form and chat", begin)),
    ),
  );
}

function userFields() {
  const controls = { name: el("input"), id: el("input"), company_knowledge: textArea() };
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return {
    node: el(
      "details",
      el("summary", "About the user"),
      el(
        "div.stack",
        field("Name", controls.name),
        field("User id", controls.id, "Searching earlier drafts goes by it."),
        field("Company knowledge", controls.company_knowledge),
      ),
    ),
    read: () => ({
      ...Object.fromEntries(Object.entries(controls).map(([key, { value }]) => [key, value.trim() || undefined])),
      timezone: timeZone === "Etc/Unknown" ? undefined : timeZone,
    }),
  };
}
