// The inbox: the threads that the address asks for, read again every few seconds.

import { html, useEffect, useLayoutEffect, useRef } from "../../vendor/preact.js";
import { get } from "../api/requests.js";
import { address, setQuery } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Empty, Heading } from "../ui/notices.js";
import { Filters, STATES, StateTabs } from "./filters.js";
import { Row } from "./row.js";
import { trail } from "./trail.js";

const PAGE_ROWS = 25;
const MAX_PAGES = 40;
const POLL_MS = 4000;
const SEARCH_POLL_MS = 15_000;
const SEARCHED = "A search looks at what the list shows, and not at earlier messages or the text of a draft.";

/** Always from the top, so that no row is left from an earlier reading. */
async function read(filters, pages) {
  const threads = new Map();
  let after;
  for (let page = 0; page < pages && after !== null; page++) {
    const { items, next } = await get("threads", { ...filters, after, limit: PAGE_ROWS });
    for (const thread of items) threads.set(thread.id, thread);
    after = next;
  }
  return { threads: [...threads.values()], hasMore: after !== null, pages };
}

export function Page({ query }) {
  const { q = "", task = "", user_id = "" } = query;
  const filters = { state: Object.hasOwn(STATES, query.state) ? query.state : "attention", q, task, user_id };
  const pages = Math.min(Math.max(Number.parseInt(query.pages, 10) || 1, 1), MAX_PAGES);
  // A search or a long list costs the server more, so it is read less often.
  const every = (q ? SEARCH_POLL_MS : POLL_MS) * pages;
  const list = useLoad(() => read(filters, pages), Object.values(filters), { every });
  const counts = useLoad(() => get("threads/counts"), [], { every: POLL_MS });
  const reload = () => Promise.all([list.reload(), counts.reload()]);

  useEffect(() => void (list.data && list.data.pages !== pages && list.reload()), [pages, list.data?.pages]);
  trail.list = address(["inbox"], query);

  const summary = list.data && `${counted(list.data.threads.length, "thread")}${list.data.hasMore ? " so far" : ""}`;
  return html`
    <div class="page">
      <${Heading} title="Inbox"><small role="status">${summary}</small><//>
      <${StateTabs} filters=${filters} counts=${counts.data} />
      <${Filters} filters=${filters} />
      <div class="inbox-results">
        <${Loaded} from=${list}>
          ${(found) => html`<${Results} found=${found} filters=${filters} pages=${pages} onChange=${reload} />`}
        <//>
      </div>
    </div>
  `;
}

function Results({ found: { threads, hasMore, pages: pagesRead }, filters, pages, onChange }) {
  const node = useKeptFocus();
  const showMore = () => setQuery({ pages: pages + 1 }, { replace: true });
  const more = html`
    <${Button} busy=${pagesRead < pages} onClick=${showMore}>${filters.q ? "Search further back" : "Show more"}<//>
  `;
  const everywhere = html`<a href=${address(["inbox"], { ...filters, state: "all" })}>Search all conversations</a>`;
  return html`
    <div class="stack" tabindex="-1" ref=${node}>
      ${threads.length
        ? html`
            <ul class="card inbox-list" aria-label="Threads">
              ${threads.map((thread) => html`<${Row} key=${thread.id} thread=${thread} onChange=${onChange} />`)}
            </ul>
          `
        : html`<${Nothing} filters=${filters} hasMore=${hasMore} />`}
      <div class="row inbox-more">
        ${hasMore && (pagesRead < MAX_PAGES ? more : html`<p class="muted">For older threads, narrow the list.</p>`)}
        ${filters.q && filters.state !== "all" && everywhere}
      </div>
    </div>
  `;
}

function Nothing({ filters: { state, q, task, user_id }, hasMore }) {
  if (hasMore) return html`<${Empty} title="Nothing found so far">Older threads have not been searched yet.<//>`;
  if (q) return html`<${Empty} title="Nothing found">No thread in this tab matches. ${SEARCHED}<//>`;
  if (task || user_id) return html`<${Empty} title="Nothing found">No thread in this tab matches.<//>`;
  return html`<${Empty} title=${state === "all" ? "No conversations" : "Nothing to do"}>${STATES[state].empty}<//>`;
}

/** Starts at the thread that was just left. A row that moves keeps the focus, and one that goes passes it on. */
function useKeptFocus() {
  const node = useRef();
  const links = () => [...(node.current?.querySelectorAll(".inbox-who a") ?? [])];
  const focused = node.current?.contains(document.activeElement) ? document.activeElement : null;
  const rowsBefore = links();
  const place = rowsBefore.findIndex((link) => link.closest("li").contains(focused));

  useLayoutEffect(() => {
    const left = links().find((link) => link.closest("li").dataset.id === trail.threadId);
    trail.threadId = null;
    if (document.activeElement.matches("main")) left?.focus();
  }, []);
  useLayoutEffect(() => {
    if (!focused || document.activeElement === focused) return;
    const heir = links()[place < 0 ? rowsBefore.length : place] ?? links().at(-1) ?? node.current;
    (focused.isConnected ? focused : heir).focus({ preventScroll: true });
  });
  return node;
}
