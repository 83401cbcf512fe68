// Asks for a key, and keeps it only once the gateway has accepted it.

import { html, useLayoutEffect, useRef } from "../../vendor/preact.js";
import { describeKey } from "../api/requests.js";
import { signIn } from "../api/session.js";
import { useAction } from "../ui/action.js";
import { Button, Field, Form } from "../ui/controls.js";
import { Alert, Heading } from "../ui/notices.js";

const REFUSED = "The server does not accept this key. Check that you copied all of it.";

export function SignIn({ reason }) {
  const form = useRef();
  useLayoutEffect(() => form.current.elements.secret.focus(), []);
  const action = useAction(async () => {
    const key = form.current.elements.secret.value.trim();
    if (!/^[!-~]+$/.test(key)) throw new Error(REFUSED);
    await describeKey(key).catch((error) => {
      throw [401, 403].includes(error.status) ? new Error(REFUSED) : error;
    });
    signIn(key);
  });
  const hint = html`Your admin gives you one. <code>errandry up</code> prints the first.`;
  return html`
    <${Form} class="card stack sign-in" ref=${form} onSubmit=${action.run}>
      <${Heading} title="Sign in" />
      <${Field} label="API key" name="secret" type="password" required autocomplete="off" hint=${hint} />
      <${Alert} error=${action.error ?? reason} />
      <${Button} type="submit" kind="primary" busy=${action.busy}>Sign in<//>
      <small>The key is kept in this tab only.</small>
    <//>
  `;
}
