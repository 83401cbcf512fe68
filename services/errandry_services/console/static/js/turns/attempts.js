// A turn's exact prompts and raw replies.

import { html } from "../../vendor/preact.js";
import { asText } from "../api/json.js";
import { all, path } from "../api/requests.js";
import { duration } from "../ui/format.js";
import { Loaded, useLoad } from "../ui/loading.js";

const NONE = "None is stored. An attempt that is under way, was cancelled, or whose worker died leaves none.";
const FORBIDDEN =
  "Your key may not read these prompts. That takes the scope admin, or the scope tasks for a trial in the workbench.";

export function Attempts({ turnId }) {
  const found = useLoad(() => all(path`turns/${turnId}/attempts`), [turnId]);
  if (found.error?.code === "forbidden") return html`<p class="muted">${FORBIDDEN}</p>`;
  const show = (attempts) =>
    attempts.length ? attempts.map((one) => html`<${Attempt} ...${one} />`) : html`<p class="muted">${NONE}</p>`;
  return html`<div class="stack"><${Loaded} from=${found}>${show}<//></div>`;
}

const block = (caption, text) => html`
  <figure class="turn-raw"><figcaption>${caption}</figcaption><pre tabindex="0">${text}</pre></figure>
`;

function Attempt({ number, model, calls, reply, error }) {
  // With one call and no strategy between it and the parser, the two replies are the same text.
  const isAssembled = reply && !(calls.length === 1 && calls[0].reply === reply);
  return html`
    <div class="stack turn-attempt">
      <strong>Attempt ${number}, model ${model}</strong>
      ${error && html`<p class="warning"><code>${error.code}</code> ${error.detail}</p>`}
      ${calls.map((call, place) => callBlocks(call, `Call ${place + 1} of ${calls.length}`))}
      ${isAssembled && block("Tagged reply, as the parser read it", reply)}
    </div>
  `;
}

function callBlocks({ messages = [], prompt, reply, finish, seconds }, title) {
  const notes = [title, duration(seconds * 1000), finish && `finish: ${finish}`];
  return [
    html`<small>${notes.filter(Boolean).join(" · ")}</small>`,
    messages.map(({ role, content, ...rest }) => [
      content && block(role, asText(content)),
      Object.entries(rest).map(([name, value]) => block(`${role}: ${name}`, asText(value))),
    ]),
    prompt && block("prompt", prompt),
    reply && block("raw reply", reply),
  ];
}
