// Shows the view for the current key and address, whenever either changes.

import { describeKey } from "./api.js";
import { showBar } from "./bar.js";
import { el, fill } from "./dom.js";
import { route } from "./routes.js";
import { storedKey } from "./session.js";
import { signInView } from "./sign-in.js";
import { alertLine, button, heading } from "./widgets.js";

const main = document.querySelector("main");
let key = null;
let visit = new AbortController();

async function show(reason) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  fill(main, el("p.page.loading", { role: "status" }, "Loading…"));
  const view = await open(signal, reason).catch(failureView);
  if (signal.aborted) return;
  fill(main, view);
  const title = view.querySelector("h1");
  document.title = `${title.textContent} · Errandry`;
  (view.querySelector("[data-focus]") ?? title).focus();
}

async function open(signal, reason) {
  showBar(key);
  if (!storedKey()) return signInView(reason);
  const principal = key ?? (await describeKey(storedKey()));
  signal.throwIfAborted();
  showBar((key = principal));
  const { section, view, name } = route(location.hash, key);
  showBar(key, section);
  return view({ name, key, signal });
}

function failureView(error) {
  const way = error.transient ? button("Try again", () => show()) : el("a", { href: "#/" }, "Go to the playground");
  return el("div.page.slim", heading("This page cannot be shown"), alertLine(error.message), el("div.row", way));
}

addEventListener("hashchange", () => show());
addEventListener("sessionchange", (event) => {
  key = null;
  show(event.detail);
});
show();
