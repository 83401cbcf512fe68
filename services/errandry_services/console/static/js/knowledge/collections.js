// The collections that this tenant's tasks can answer from.

import { html, useState } from "../../vendor/preact.js";
import { all } from "../api/requests.js";
import { address, go } from "../ui/address.js";
import { Button, Field, Form } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { useKept } from "../ui/kept.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Empty, Heading } from "../ui/notices.js";
import { isCollectionName, NAME_RULE } from "./names.js";

const EVERY_MS = 15_000;

export function Page() {
  const found = useLoad(() => all("knowledge"), [], { every: EVERY_MS });
  const card = ({ name, documents }) => html`
    <li key=${name}>
      <a class="card" href=${address(["knowledge", name])}>
        <strong dir="auto">${name}</strong> <small>${counted(documents, "document")}</small>
      </a>
    </li>
  `;
  const list = (collections) =>
    collections.length
      ? html`<ul class="knowledge-collections">${collections.map(card)}</ul>`
      : html`<${Empty} title="No collections yet">Name one above, and add its documents.<//>`;
  return html`
    <div class="page">
      <${Heading} title="Knowledge" />
      <p class="muted">A task answers from the documents of the collections that it names.</p>
      <${NewCollection} />
      <${Loaded} from=${found}>${list}<//>
    </div>
  `;
}

/** Stores nothing: a collection begins with its first document. */
function NewCollection() {
  const [typed, setTyped] = useKept("knowledge/new", "");
  const [wasTried, setTried] = useState(false);
  const name = typed.trim();
  function create() {
    if (!isCollectionName(name)) return setTried(true);
    setTyped();
    go(address(["knowledge", name]));
  }
  return html`
    <${Form} class="knowledge-line knowledge-new" onSubmit=${create}>
      <${Field} label="New collection" placeholder="Such as handbook" value=${typed} onValue=${setTyped}
        autocomplete="off" autocapitalize="none" error=${wasTried && !isCollectionName(name) && NAME_RULE} />
      <${Button} type="submit" kind="primary">Create<//>
    <//>
  `;
}
