// Backlog, workers and stores, kept up to date.

import { get, pause } from "../api.js";
import { el, fill, keyedChildren, setText } from "../dom.js";
import { words } from "../format.js";
import { alertLine, heading, outsideLink } from "../widgets.js";

const EVERY_MS = 2000;

export async function statusView({ signal }) {
  const first = await get("status");
  const alert = alertLine();
  const body = el("div");
  const showBody = keyedChildren(body);
  const show = (status) => showBody([{ key: JSON.stringify(status), build: () => overview(status) }]);

  async function watch() {
    for (await pause(EVERY_MS); !signal.aborted; await pause(EVERY_MS)) {
      if (document.hidden) continue;
      try {
        show(await get("status"));
        fill(alert);
      } catch (error) {
        showBody([]);
        setText(alert, error.message);
      }
    }
  }

  show(first);
  watch();
  const flower = first.flower_url
    ? outsideLink(first.flower_url, "Open Flower")
    : el("small", "Set ", el("code", "ERRANDRY_FLOWER_URL"), " for a link to Flower.");
  return el("div.page", heading("Status", flower), alert, body);
}

function overview({ ready, stores, workers, backlog }) {
  const tile = (name, value, well) => el(`div.card${well ? "" : ".down"}`, el("dt", name), el("dd", value));
  const group = (title, tiles) => el("section.stack", { "aria-label": title }, el("h2", title), el("dl.tiles", tiles));
  const missing = Object.keys(workers).filter((role) => !workers[role]);
  const down = Object.keys(stores).filter((store) => !stores[store]);
  const cause = down.length
    ? `No answer from ${down.map(words).join(" or ")}.`
    : ["Start ", missing.map((role, place) => [place > 0 && ", ", el("code", `errandry worker ${role}`)]), "."];
  return el(
    "div.stack.loose",
    ready
      ? el("p.success", "Ready. Both stores answer, and every role has a worker.")
      : el("p.warning", "Not ready. ", cause),
    group("Backlog", tile("This tenant's queued turns", stores.postgres ? backlog.toLocaleString() : "–", true)),
    group(
      "Workers",
      Object.entries(workers).map(([role, count]) => tile(role, stores.postgres ? String(count) : "–", count > 0)),
    ),
    group(
      "Stores",
      Object.entries(stores).map(([store, up]) => tile(words(store), up ? "up" : "down", up)),
    ),
  );
}
