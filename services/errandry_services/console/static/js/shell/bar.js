// The bar at the top: the sections that this key may see, and who is signed in.

import { html, useState } from "../../vendor/preact.js";
import { signOut, storedKey } from "../api/session.js";
import { Button } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { forgetKept, keptNames } from "../ui/kept.js";
import { useKey } from "../ui/key.js";
import { SECTIONS } from "./routes.js";

export function Bar({ current, onSkip }) {
  const key = useKey();
  const [isOpen, setOpen] = useState(false); // Only a narrow screen hides the sections.
  const who = key && `${key.tenant} · ${key.name}`;
  const link = (section) =>
    key.scopes.includes(section.scope) &&
    html`<a href=${section.href} aria-current=${section === current ? "page" : undefined}>${section.label}</a>`;
  return html`
    <header id="bar">
      ${key && html`<${Button} kind="skip" onClick=${onSkip}>Skip to the page<//>`}
      <span class="brand"><img src="icon.svg" alt="" />Errandry</span>
      ${key && html`<${Button} kind="quiet menu" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>Menu<//>`}
      ${key && html`<nav aria-label="Sections" onClick=${() => setOpen(false)}>${SECTIONS.map(link)}</nav>`}
      <div class="account">
        ${key && html`<span class="muted clipped" title="Tenant and key: ${who}">${who}</span>`}
        ${storedKey() && html`<${SignOut} />`}
      </div>
    </header>
  `;
}

const wasTyped = (name) => !name.startsWith("remembered/");

function SignOut() {
  const key = useKey();
  const [asking, setAsking] = useState(false);
  const leave = () => (key && keptNames().some(wasTyped) ? setAsking(true) : signOut());
  function discard() {
    forgetKept();
    signOut();
  }
  return html`
    <${Button} kind="quiet" onClick=${leave}>Sign out<//>
    ${asking &&
    html`
      <${Dialog} title="Keep what you have not sent?" onClose=${() => setAsking(false)}>
        <p>This browser holds text that you have not yet sent or published. On a shared computer, discard it.</p>
        <div class="row">
          <${Button} kind="primary" onClick=${() => signOut()}>Keep it and sign out<//>
          <${Button} kind="danger" onClick=${discard}>Discard it and sign out<//>
          <${Button} onClick=${() => setAsking(false)}>Cancel<//>
        </div>
      <//>
    `}
  `;
}
