// Backlog, workers and stores, kept up to date.

import { html, useEffect, useReducer } from "../../vendor/preact.js";
import { get } from "../api/requests.js";
import { NoFlower } from "../turns/flower.js";
import { clock, words } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Heading, OutsideLink } from "../ui/notices.js";

const EVERY_MS = 2000;
/** A gateway that hangs gives no error until the request times out, so an answer's age has to tell. */
const STALE_MS = 8000;

const AGO = new Intl.RelativeTimeFormat("en");
const ago = (ms) =>
  ms < 120_000 ? AGO.format(-Math.floor(ms / 1000), "second") : AGO.format(-Math.floor(ms / 60_000), "minute");

export function Page() {
  const found = useLoad(() => get("status"), [], { every: EVERY_MS });
  const [, redraw] = useReducer((count) => count + 1, 0);
  useEffect(() => {
    const timer = setInterval(redraw, 1000);
    return () => clearInterval(timer);
  }, []);
  const [at, age] = [clock(found.loadedAt), Math.max(0, Date.now() - found.loadedAt)];
  const isStale = Boolean(found.error) || age > STALE_MS;
  const flower = found.data?.flower_url;

  return html`
    <div class="page" role="group" aria-label="Status" tabindex="0">
      <${Heading} title="Status">
        ${flower ? html`<${OutsideLink} href=${flower}>Open Flower<//>` : found.data && html`<${NoFlower} />`}
      <//>
      <${Loaded} from=${found}>
        ${(status) => html`
          <div class="stack">
            <div class="stack" role="status">
              ${isStale
                ? html`<p class="warning">Not known. No new status has come from the gateway.</p>`
                : html`<${Verdict} ...${status} />`}
            </div>
            <small>${isStale ? `What follows is from ${at}, ${ago(age)}.` : `Checked at ${at}.`}</small>
          </div>
          <div class="stack loose ${isStale ? "status-stale" : ""}"><${Tiles} ...${status} /></div>
        `}
      <//>
    </div>
  `;
}

/** The API marks commands with backticks. */
const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

function Verdict({ ready, faults, workers }) {
  const missing = Object.keys(workers).filter((role) => !workers[role]);
  const start = html`Start ${withCode(missing.map((role) => `\`errandry worker ${role}\``).join(", "))}.`;
  if (ready) {
    return html`
      <p class="success">Ready. Both stores answer, and messages are being served.</p>
      ${!workers.files && html`<p class="warning">No worker reads attachments and documents. ${start}</p>`}
    `;
  }
  return html`
    <div class="warning status-faults">
      <strong>Not ready</strong>
      <ul>${faults.map(({ detail }) => html`<li>${withCode(detail)}</li>`)}</ul>
      ${faults.some(({ code }) => code === "no_worker") && html`<p>${start}</p>`}
    </div>
  `;
}

function Tiles({ stores, workers, backlog }) {
  const tile = (name, value, isDown) => html`
    <div class="card ${isDown ? "down" : ""}"><dt>${name}</dt><dd>${value}</dd></div>
  `;
  const group = (title, tiles) => html`
    <section class="stack" aria-label=${title}><h2>${title}</h2><dl class="admin-tiles">${tiles}</dl></section>
  `;
  // The counts come from Postgres.
  const count = (number) => (stores.postgres || number ? number.toLocaleString() : "–");
  const worker = ([role, alive]) => tile(role, count(alive), stores.postgres && !alive);
  return [
    group("Backlog", tile("This tenant's queued turns", count(backlog))),
    group("Workers", Object.entries(workers).map(worker)),
    group("Stores", Object.entries(stores).map(([store, isUp]) => tile(words(store), isUp ? "up" : "down", !isUp))),
  ];
}
