// Finds a user by id, to download or delete all that is stored about them.

import { html, useRef, useState } from "../../vendor/preact.js";
import { path } from "../api/requests.js";
import { address, setQuery } from "../ui/address.js";
import { Button, Field, Form } from "../ui/controls.js";
import { counted, Moment, shortId, words } from "../ui/format.js";
import { useKept } from "../ui/kept.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Empty, Heading } from "../ui/notices.js";
import { CopyButton, DownloadButton } from "../ui/transfer.js";
import { belongings, DeleteUser, tally } from "./deletion.js";

const LISTED = 10;

export function Page({ query: { id = "" } }) {
  const [typed, setTyped] = useKept("users/id", id);
  const [erased, setErased] = useState();
  const found = useLoad(async () => (id ? belongings(id) : null), [id]);
  const outcome = useRef();

  function find() {
    setErased();
    if (typed === id) return found.reload();
    setQuery({ id: typed });
    setTyped();
  }
  function onDeleted(answer) {
    setErased(answer);
    setQuery({ id: "" }, { replace: true });
    requestAnimationFrame(() => outcome.current?.focus()); // The button that had the focus is gone.
  }
  return html`
    <div class="page slim">
      <${Heading} title="Users" />
      <p class="muted">Download or delete all that is stored about one person.</p>
      <${Form} class="row inline" onSubmit=${find}>
        <${Field} label="User id" value=${typed} onValue=${setTyped} required maxlength="255" autocomplete="off"
          autocapitalize="none" spellcheck=${false} />
        <${Button} type="submit" kind="primary">Find<//>
      <//>
      <div ref=${outcome} tabindex="-1">
        ${id
          ? html`<${Loaded} from=${found}>${(data) => html`<${User} id=${id} ...${data} onDeleted=${onDeleted} />`}<//>`
          : erased && html`<${Erased} ...${erased} />`}
      </div>
    </div>
  `;
}

function User({ id, conversations, schedules, onDeleted }) {
  if (!conversations.length && !schedules.length) {
    return html`
      <div role="status">
        <${Empty} title="Nothing is stored under this id">
          It must be the id that your backend gave, with the same capitals and spaces.
        <//>
        <p><a href=${address(["inbox"], { state: "all", q: id })}>Search the inbox for a name or part of an id</a></p>
      </div>
    `;
  }
  const name = conversations.find(({ user }) => user.name)?.user.name;
  const line = (one) => html`
    <li class="row spread">
      <a href=${address(["inbox", one.id])}>${words(one.task)}, ${shortId(one.id)}</a>
      <small><${Moment} at=${one.updated_at} /></small>
    </li>
  `;
  return html`
    <section class="card stack" aria-label="User">
      <h2 class="user-id" dir="auto">${id}</h2>
      <p role="status">${name ? html`<bdi>${name}</bdi>` : "This user"} has ${tally({ conversations, schedules })}.</p>
      <ul class="stack">${conversations.slice(0, LISTED).map(line)}</ul>
      ${conversations.length > LISTED && html`<small>These are the newest ${LISTED}.</small>`}
      <div class="row">
        <${DownloadButton} kind="primary" name="user-${id.replace(/[^\p{L}\p{N}@-]+/gu, "_").slice(0, 60)}.jsonl"
          path=${path`users/export?user_id=${id}`}>Download their data<//>
        <${DeleteUser} userId=${id} onDeleted=${onDeleted} />
      </div>
    </section>
  `;
}

const Erased = ({ deleted, erasure_id: record }) => html`
  <div class="card stack" role="status">
    <p class="success">The user is deleted, with ${counted(deleted, "conversation")}.</p>
    ${record &&
    html`
      <p>The record of this deletion does not name them, so keep its id with their request.</p>
      <div class="row"><code>${record}</code><${CopyButton} text=${record}>Copy id<//></div>
    `}
  </div>
`;
