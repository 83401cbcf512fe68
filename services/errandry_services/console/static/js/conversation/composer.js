// The box to write in, with its files and its microphone.

import { html, useRef } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { Button, Form } from "../ui/controls.js";
import { Alert } from "../ui/notices.js";
import { AttachmentList } from "./attachments.js";
import { IconButton } from "./icons.js";
import { useRecorder } from "./recorder.js";
import { useSending } from "./sending.js";
import { VoiceNote } from "./voice-note.js";

const HINTS = { user: "Write a message", agent: "Write as a colleague" };

export function Composer({ conversation, role, keptAs, attachments, onSend }) {
  const recorder = useRecorder(`${keptAs}/voice`);
  const [picker, box] = [useRef(), useRef()];
  const isBusy = conversation.unfinished.length > 0;

  function deliver(fields, files, once) {
    onSend();
    recorder.starting.clear();
    return conversation.send({ role, ...fields, attachments: files.map(({ id }) => ({ file_id: id })) }, once);
  }
  const stop = useAction(() => conversation.stop());
  const { text, setText, send } = useSending(keptAs, attachments, deliver);

  function onKeyDown(event) {
    if (event.isComposing) return;
    if (event.key === "Escape" && isBusy) stop.run();
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      send.run();
    }
  }
  function onPaste(event) {
    // Cells or paragraphs that are copied from an office program come with a picture of themselves.
    const { files, types } = event.clipboardData;
    if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attachments.add(files);
  }
  function onPick({ currentTarget: input }) {
    attachments.add(input.files);
    input.value = "";
  }
  const refocus = () => box.current.focus();
  function onRemove() {
    send.clear();
    refocus();
  }

  return html`
    <${Alert} error=${send.error ?? stop.error ?? attachments.error} />
    <${Alert} error=${recorder.starting.error} />
    <${AttachmentList} attachments=${attachments} onRemove=${onRemove} />
    ${recorder.isActive &&
    html`<${VoiceNote} recorder=${recorder} deliver=${(file) => deliver({}, [file], file.id)} onDone=${refocus} />`}
    <${Form} class="composer" onSubmit=${send.run}>
      <textarea ref=${box} rows="1" dir="auto" aria-label="Message" placeholder=${HINTS[role]} value=${text}
        onInput=${(event) => setText(event.currentTarget.value)} onKeyDown=${onKeyDown} onPaste=${onPaste} />
      <input ref=${picker} type="file" multiple hidden onChange=${onPick} />
      <${IconButton} icon="attach" label="Attach files" onClick=${() => picker.current.click()} />
      <${IconButton} icon="microphone" label="Record a voice note" busy=${recorder.isActive}
        onClick=${recorder.starting.run} />
      ${isBusy && html`<${Button} busy=${stop.busy} onClick=${stop.run}>Stop<//>`}
      <${Button} type="submit" kind="primary" busy=${send.busy}>Send<//>
    <//>
  `;
}
