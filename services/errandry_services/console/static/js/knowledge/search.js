// A trial search, which shows the passages that a turn would be given.

import { html } from "../../vendor/preact.js";
import { ask, path } from "../api/requests.js";
import { setQuery } from "../ui/address.js";
import { Button, Field, Form } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { useKept } from "../ui/kept.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Prose } from "../ui/notices.js";

/** `asked` is the question in the address. It is searched for again whenever the documents in service change. */
export function Search({ collection, documents, asked }) {
  const [typed, setTyped] = useKept(`knowledge/${collection}/question`, asked);
  const inService = documents.map((one) => (one.status === "ready" ? one.created_at : one.is_searched)).join();
  const search = async () =>
    asked.trim() ? (await ask(path`knowledge/${collection}/search`, { query: asked })).items : null;
  const found = useLoad(search, [collection, asked, inService]);

  function submit() {
    if (typed === asked) return found.reload();
    setQuery({ q: typed });
    setTyped();
  }
  const passage = ({ document, page, text }) => html`
    <li class="card stack"><strong dir="auto">${document}${page && `, page ${page}`}</strong><${Prose}>${text}<//></li>
  `;
  const leftOut = documents.filter((one) => !one.is_searched).length;
  const results = (passages) =>
    passages &&
    html`
      <small role="status">
        ${passages.length
          ? `${counted(passages.length, "passage")}, the best first.`
          : "No passage fits. Try the words that the documents use."}
        ${leftOut > 0 && ` This leaves out ${counted(leftOut, "document")} (failed, or still being read).`}
      </small>
      <ol class="stack">${passages.map(passage)}</ol>
    `;
  return html`
    <section class="stack" aria-label="Trial search">
      <h2>Trial search</h2>
      <${Form} class="knowledge-line" onSubmit=${submit}>
        <${Field} label="Question" hint="See which passages a task would be given to answer it." value=${typed}
          onValue=${setTyped} maxlength="2000" autocomplete="off" />
        <${Button} type="submit" kind="primary">Search<//>
      <//>
      <${Loaded} from=${found}>${results}<//>
    </section>
  `;
}
