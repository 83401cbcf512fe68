// The conversations that this key has had in the playground.

import { html } from "../../vendor/preact.js";
import { get } from "../api/requests.js";
import { address, setQuery } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { Moment } from "../ui/format.js";
import { useKey } from "../ui/key.js";
import { Loaded, useLoad } from "../ui/loading.js";

const FEW = 4;
const MANY = 100;

/** The metadata that tells them from those of real users. */
export const playgroundMark = (key) => ({ playground: key.name });

export function Recent({ showsMany }) {
  const metadata = JSON.stringify(playgroundMark(useKey()));
  const recent = useLoad(() => get("threads", { state: "all", metadata, limit: MANY }), []);
  const toggle = () => setQuery({ recent: showsMany ? "" : "all" }, { replace: true });
  const list = ({ items }) =>
    items.length > 0 &&
    html`
      <section class="stack" aria-labelledby="recent">
        <div class="row spread">
          <h2 id="recent">Recent conversations</h2>
          ${items.length > FEW &&
          html`<${Button} kind="quiet" onClick=${toggle}>${showsMany ? "Show fewer" : "Show more"}<//>`}
        </div>
        <ul class="card recent">${(showsMany ? items : items.slice(0, FEW)).map(row)}</ul>
      </section>
    `;
  return html`<${Loaded} from=${recent}>${list}<//>`;
}

const row = (thread) => html`
  <li key=${thread.id}>
    <a href=${address(["chat", thread.id])}>
      <strong class="clipped" dir="auto">${thread.task_title}</strong>
      <span class="clipped" dir="auto">${thread.draft_title ?? thread.last_text ?? "Nothing said yet"}</span>
      <small><${Moment} at=${thread.updated_at} /></small>
    </a>
  </li>
`;
