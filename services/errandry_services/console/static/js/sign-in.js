// Asks for a key, and keeps it only once the gateway has accepted it.

import { describeKey } from "./api.js";
import { el } from "./dom.js";
import { signIn } from "./session.js";
import { alertLine, field, handler, heading } from "./widgets.js";

const REFUSED = "The gateway does not accept this key. Check that you copied all of it.";

export function signInView(reason) {
  const input = el("input", { type: "password", required: true, autocomplete: "off", "data-focus": true });
  const alert = alertLine(reason);
  const onsubmit = handler(alert, async () => {
    const key = input.value.trim();
    if (!/^[!-~]+$/.test(key)) throw new Error(REFUSED);
    await describeKey(key).catch((error) => Promise.reject(error.status === 401 ? new Error(REFUSED) : error));
    signIn(key);
  });
  const hint = [el("code", "errandry up"), " prints one, and ", el("code", "errandry keys create"), " makes more."];
  return el(
    "form.card.stack.sign-in",
    { onsubmit },
    heading("Sign in"),
    field("API key", input, hint),
    alert,
    el("button.primary", "Sign in"),
    el("small", "The key is kept in this tab only."),
  );
}
