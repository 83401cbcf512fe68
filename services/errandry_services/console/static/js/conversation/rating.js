// Whether a reply was good, with an optional comment.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { Button, Field, Form } from "../ui/controls.js";
import { readKept, useKept } from "../ui/kept.js";
import { Alert, Badge } from "../ui/notices.js";
import { IconButton } from "./icons.js";

const RATINGS = { up: "Good reply", down: "Bad reply" };

const quoted = (comment) => comment && html`<q class="rating-comment prose" dir="auto">${comment}</q>`;

export const GivenRating = ({ rating, comment }) =>
  html`<${Badge} tone=${rating === "up" ? "good" : "bad"}>Rated ${rating}<//>${quoted(comment)}`;

export function Rating({ conversation, turn: { id, feedback } }) {
  const keptAs = `conversation/${conversation.id}/comment/${id}`;
  const [typed, setTyped] = useKept(keptAs);
  const [opened, setOpened] = useState(false);
  const [form, opener] = [useRef(), useRef()];
  const comment = typed ?? feedback?.comment ?? "";
  const isOpen = Boolean(feedback) && (opened || typed !== undefined);
  useLayoutEffect(() => void (opened && form.current?.querySelector("textarea").focus()), [opened]);

  function close() {
    setTyped(undefined);
    setOpened(false);
    opener.current.querySelector("[aria-pressed=true]")?.focus();
  }
  const rate = useAction((rating) => conversation.rate(id, { rating }));
  const save = useAction(async () => {
    await conversation.rate(id, { comment: comment.trim() || null });
    if ((readKept(keptAs) ?? comment) === comment) close(); // Or else more was typed meanwhile.
  });

  const thumb = ([rating, label]) => html`
    <${IconButton} icon=${rating} label=${label} aria-pressed=${feedback?.rating === rating} busy=${rate.busy}
      onClick=${() => rate.run(rating)} />
  `;
  return html`
    <div class="rating" ref=${opener}>
      ${Object.entries(RATINGS).map(thumb)}
      ${feedback &&
      !isOpen &&
      html`<${Button} kind="quiet" onClick=${() => setOpened(true)}>
        ${feedback.comment ? "Edit the comment" : "Add a comment"}
      <//>`}
    </div>
    ${!isOpen && quoted(feedback?.comment)}
    ${isOpen &&
    html`<div class="rating-comment" ref=${form}>
      <${Form} class="stack" onSubmit=${save.run}>
        <${Field} label="Comment" rows="2" maxlength="10000" value=${comment} onValue=${setTyped} />
        <div class="row">
          <${Button} type="submit" busy=${save.busy}>Save the comment<//>
          <${Button} kind="quiet" onClick=${close}>Cancel<//>
        </div>
      <//>
    </div>`}
    <${Alert} error=${rate.error ?? save.error} />
  `;
}
