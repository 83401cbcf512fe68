// The list's tabs, search and filters. Each only changes the address, which the list follows.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { all } from "../api/requests.js";
import { address, setQuery } from "../ui/address.js";
import { Button, Field, Form } from "../ui/controls.js";
import { words } from "../ui/format.js";
import { useLoad } from "../ui/loading.js";

const TYPING_MS = 300;
const MAX_SEARCH_CHARS = 255;

/** `empty` says what would be listed. */
export const STATES = {
  attention: { label: "Needs attention", empty: "A thread shows up here when it waits for a person." },
  consent: { label: "Consent", empty: "A tool call that needs consent shows up here." },
  unknown_outcome: { label: "Outcome unknown", empty: "A call that may or may not have happened shows up here." },
  failed: { label: "Failed", empty: "A reply that fails shows up here, with its cause." },
  rated_down: { label: "Rated down", empty: "A reply that a user rates down shows up here, with their comment." },
  paused: { label: "Paused", empty: "A thread that a colleague has taken over shows up here." },
  all: { label: "All", empty: "Every conversation shows up here. Start one in the playground." },
};

const narrow = (changes, options) => setQuery({ ...changes, pages: "" }, options);

export function StateTabs({ filters, counts }) {
  const count = (state) => `${counts[state].toLocaleString()}${counts[state] < counts.limit ? "" : "+"}`;
  const tab = ([state, { label }]) => html`
    <a href=${address(["inbox"], { ...filters, state })} aria-current=${state === filters.state ? "page" : undefined}>
      ${label} ${counts && html`<span class="inbox-count">${count(state)}</span>`}
    </a>
  `;
  return html`<nav class="tabs inbox-tabs" aria-label="States">${Object.entries(STATES).map(tab)}</nav>`;
}

export function Filters({ filters: { q, task, user_id } }) {
  const tasks = useLoad(() => all("tasks"), []).data ?? [];
  const options = tasks.map(({ name, title }) => ({ value: name, label: title }));
  if (task && !tasks.some(({ name }) => name === task)) options.push({ value: task, label: words(task) });
  options.sort((one, other) => one.label.localeCompare(other.label));

  const [typed, setTyped] = useState(q);
  const [timer, sent] = [useRef(), useRef(q)];
  function search(text) {
    clearTimeout(timer.current);
    if (text.trim() === sent.current) return;
    // Back leaves a search as a whole, and not letter by letter.
    const replace = Boolean(sent.current && text.trim());
    sent.current = text.trim();
    narrow({ q: sent.current }, { replace });
  }
  function type(text) {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => search(text), TYPING_MS);
  }
  useLayoutEffect(() => {
    if (q === sent.current) return;
    clearTimeout(timer.current);
    sent.current = q;
    setTyped(q);
  }, [q]);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);

  return html`
    <${Form} class="inbox-filters" role="search" onSubmit=${() => search(typed)}>
      <${Field} label="Search" type="search" placeholder="Name, id, task or text" maxlength=${MAX_SEARCH_CHARS}
        value=${typed} onValue=${type} />
      <${Field} label="Task" options=${[{ value: "", label: "All tasks" }, ...options]} value=${task}
        onValue=${(name) => narrow({ task: name })} />
    <//>
    ${user_id &&
    html`
      <div class="row">
        <p>Only the threads of <strong><bdi>${user_id}</bdi></strong></p>
        <${Button} kind="chip" onClick=${() => narrow({ user_id: "" })}>Show everyone's<//>
      </div>
    `}
  `;
}
