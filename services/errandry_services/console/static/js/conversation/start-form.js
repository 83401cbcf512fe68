// A task's form, which starts a conversation.

import { html, useState } from "../../vendor/preact.js";
import { get, path, post } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button, Field, Form } from "../ui/controls.js";
import { languageName } from "../ui/format.js";
import { forgetKept, keep, keptNames, readKept, useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";
import { FormInput } from "./form-input.js";

const ABOUT_USER = [
  { name: "name", label: "Name", maxlength: 255 },
  { name: "id", label: "User id", maxlength: 255, hint: "Searching earlier drafts goes by it." },
  { name: "company_knowledge", label: "Company knowledge", rows: 1 },
];

/** The language that was chosen in the form that is kept under this name. */
export const useFormLanguage = (keptAs) => useKept(`${keptAs}/language`, "");

/** Null if the conversation is gone. */
async function resumed(id) {
  const known = await get(path`conversations/${id}`).catch((error) => (error.transient ? Promise.reject(error) : null));
  return known && { ...known, hasBegun: (await get("turns", { conversation_id: id, limit: 1 })).items.length > 0 };
}

/** `create({user, inputs})` makes the conversation. */
export function StartForm({ task, keptAs, create, onStarted }) {
  const [language, setLanguage] = useFormLanguage(keptAs);
  const [user, setUser] = useKept(`${keptAs}/user`, {});
  const [hadUser] = useState(Object.keys(user).length > 0);
  const inputName = (field) => `${keptAs}/inputs/${field.name}`;
  // Starting takes two requests. If the second fails, the next try goes on with the conversation that the first made.
  const madeName = (fields) => `${keptAs}/made/${task.version}/${fields.length}`;

  async function conversationFor(fields) {
    const made = readKept(madeName(fields));
    const known = made && (await resumed(made));
    if (known) return known;
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const about = Object.fromEntries(Object.entries(user).map(([name, text]) => [name, text.trim() || undefined]));
    const conversation = await create({
      user: { ...about, language: language || undefined, timezone: timeZone === "Etc/Unknown" ? undefined : timeZone },
      inputs: Object.fromEntries(fields.map((field) => [field.name, readKept(inputName(field))])),
    });
    keep(madeName(fields), conversation.id);
    return conversation;
  }

  const start = useAction(async (fields) => {
    const blank = fields.find((field) => field.required && !String(readKept(inputName(field)) ?? "").trim());
    if (blank) throw new Error(`${blank.label} is empty. Fill it in.`);
    const { id, inputs, hasBegun } = await conversationFor(fields);
    if (Object.keys(inputs).length && !hasBegun) {
      await post(path`conversations/${id}/messages`, { action: { name: "start" } });
    }
    // What a skipped form holds has not been sent, and stays.
    const isUnsent = (name) => !fields.length && name.startsWith(`${keptAs}/inputs/`);
    for (const name of keptNames(`${keptAs}/`)) if (!isUnsent(name)) keep(name, undefined);
    onStarted(id);
  });

  function onEdit() {
    forgetKept(`${keptAs}/made/`);
    start.clear();
  }
  const languages = task.languages.map((value) => ({ value, label: languageName(value) }));
  const input = (field) =>
    html`<${FormInput} key=${field.name} field=${field} keptAs=${inputName(field)} onRemove=${onEdit} />`;
  const userField = ({ name, ...field }) => html`
    <${Field} ...${field} value=${user[name] ?? ""}
      onValue=${(text) => setUser((old) => ({ ...old, [name]: text || undefined }))} />
  `;
  return html`
    <${Form} class="card stack" onSubmit=${() => start.run(task.form)} onInput=${onEdit}>
      ${languages.length > 1 &&
      html`<${Field} label="Language" options=${[{ value: "", label: "As the user writes" }, ...languages]}
        value=${language} onValue=${setLanguage} />`}
      ${task.form.map(input)}
      <details open=${hadUser}>
        <summary>About the user</summary>
        <div class="stack">${ABOUT_USER.map(userField)}</div>
      </details>
      <${Alert} error=${start.error} />
      <div class="row">
        <${Button} type="submit" kind="primary" busy=${start.busy}>Start<//>
        ${task.form.length > 0 &&
        html`<${Button} busy=${start.busy} onClick=${() => start.run([])}>Skip the form and chat<//>`}
      </div>
    <//>
  `;
}
