// Shows the page for the current key and address, whenever either changes.

import { html, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { describeKey } from "../api/requests.js";
import { storedKey } from "../api/session.js";
import { currentAddress, go } from "../ui/address.js";
import { Button } from "../ui/controls.js";
import { keepFor } from "../ui/kept.js";
import { KeyContext } from "../ui/key.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Alert, Heading } from "../ui/notices.js";
import { Bar } from "./bar.js";
import { route, SECTIONS } from "./routes.js";
import { SignIn } from "./sign-in.js";

/** `read(event)` after each such event on the window. */
function useWindow(type, read) {
  const [value, setValue] = useState(read);
  useLayoutEffect(() => {
    const listener = (event) => setValue(read(event));
    addEventListener(type, listener);
    return () => removeEventListener(type, listener);
  }, []);
  return value;
}

async function signedIn(secret) {
  const key = secret && (await describeKey(secret));
  if (key) keepFor(key);
  return key;
}

export function App() {
  const { secret, reason } = useWindow("sessionchange", (event) => ({ secret: storedKey(), reason: event?.detail }));
  const { parts, query } = useWindow("hashchange", currentAddress);
  const key = useLoad(() => signedIn(secret), [secret]);
  const [found, place, main] = [route(parts), JSON.stringify(parts), useRef()];

  useLayoutEffect(() => {
    main.current.scrollTo(0, 0);
    if (secret) main.current.focus();
  }, [place, secret]);

  function page() {
    if (!secret) return html`<${SignIn} reason=${reason} />`;
    if (!key.data) return html`<div class="page"><${Loaded} from=${key} /></div>`;
    return html`<${Routed} key=${place} found=${found} query=${query} scopes=${key.data.scopes} />`;
  }
  return html`
    <${KeyContext.Provider} value=${key.data}>
      <${Bar} current=${found?.section} onSkip=${() => main.current.focus()} />
      <main ref=${main} tabindex="-1">${page()}</main>
    <//>
  `;
}

function Routed({ found, query, scopes }) {
  const isAllowed = found && scopes.includes(found.section.scope);
  const home = SECTIONS.find(({ scope }) => scopes.includes(scope));
  const leadsHome = !isAllowed && found?.module === SECTIONS[0].pages[""];
  const code = useLoad(async () => (isAllowed ? import(`../${found.module}.js`) : null), []);
  const [crash] = useErrorBoundary((error) => reportError(error));
  useEffect(() => void (leadsHome && go(home.href, { replace: true })), []);

  const back = html`<a href=${home.href}>Go to the ${home.label.toLowerCase()}</a>`;
  const reload = html`<${Button} onClick=${() => location.reload()}>Reload<//>`;
  if (!found) return failure("The console has no page at this address.", back);
  if (!isAllowed) return failure(`This page needs a key with the scope ${found.section.scope}.`, back);
  // A browser does not fetch a module again once it has failed, until the page is reloaded.
  if (code.error) return failure("The server does not answer. Check your connection, and reload.", reload);
  if (crash) return failure("Something went wrong in the console. What you have typed is kept.", reload);
  if (!code.data) return html`<p class="page loading muted" role="status">Loading…</p>`;
  return html`<${code.data.Page} ...${found.values} query=${query} />`;
}

const failure = (text, way) => html`
  <div class="page slim">
    <${Heading} title="This page cannot be shown" /><${Alert} error=${text} /><div class="row">${way}</div>
  </div>
`;
