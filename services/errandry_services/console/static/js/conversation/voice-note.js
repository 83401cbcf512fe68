// A voice note while it is recorded, and until it has been sent.

import { html, useEffect, useLayoutEffect, useMemo, useRef } from "../../vendor/preact.js";
import { upload } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { Button } from "../ui/controls.js";
import { Alert } from "../ui/notices.js";
import { fileOf } from "./recorder.js";

const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

/** `deliver` sends an uploaded file as a message, once for each id. */
export function VoiceNote({ recorder, deliver, onDone }) {
  const { seconds, note } = recorder;
  const row = useRef();
  useLayoutEffect(() => void (seconds !== null && row.current.querySelector(".primary").focus()), []);

  const send = useAction(async () => {
    const finished = await recorder.finish();
    if (!finished) return;
    // The upload's id is kept, so that a message whose answer was lost is the same one when it is sent again.
    const id = finished.id ?? (await upload("POST", "files", fileOf(finished))).id;
    recorder.setNote({ ...finished, id });
    await deliver({ id }).catch((error) => {
      if (error.code === "file_not_found") recorder.setNote({ ...finished, id: undefined });
      throw error;
    });
    await discard();
  });
  async function discard() {
    await recorder.discard();
    onDone();
  }

  return html`
    <${Alert} error=${send.error && `${send.error.message} Your recording is kept.`} />
    <div class="row voice-note" role="group" aria-label="Voice note" ref=${row}>
      ${note
        ? html`<${Player} note=${note} />`
        : html`<span class="progress" role="timer">Recording ${minutes(seconds)}</span>`}
      <${Button} kind="quiet" busy=${send.busy} onClick=${discard}>Discard<//>
      <${Button} kind="primary" busy=${send.busy} onClick=${send.run}>Send voice note<//>
    </div>
  `;
}

function Player({ note }) {
  const source = useMemo(() => URL.createObjectURL(fileOf(note)), [note.data]);
  useEffect(() => () => URL.revokeObjectURL(source), [source]);
  return html`<audio controls src=${source} aria-label="Your recording" />`;
}
