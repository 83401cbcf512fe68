// The bar at the top: the sections that this key may see, and who is signed in.

import { el, fill } from "./dom.js";
import { SECTIONS } from "./routes.js";
import { signOut, storedKey } from "./session.js";
import { button } from "./widgets.js";

export function showBar(key, current) {
  const link = (section) =>
    key.scopes.includes(section.scope) &&
    el("a", { href: section.href, "aria-current": section === current && "page" }, section.label);
  fill(
    document.getElementById("bar"),
    el("span.brand", el("img", { src: "icon.svg", alt: "" }), "Errandry"),
    key && el("nav", { "aria-label": "Sections" }, SECTIONS.map(link)),
    el(
      "div.account",
      key && el("span.muted", { title: "Tenant and key" }, `${key.tenant} · ${key.name}`),
      storedKey() && button("Sign out", () => signOut(), "quiet"),
    ),
  );
}
