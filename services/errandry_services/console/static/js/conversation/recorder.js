// The microphone. A finished recording is kept like typed text, until it is sent or discarded.

import { useEffect, useRef, useState } from "../../vendor/preact.js";
import { get } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { readKept, useKept } from "../ui/kept.js";

// Ten minutes at this rate fit into a browser's storage, and speech needs no more.
const LONGEST_S = 600;
const BITS_PER_S = 32_000;

const REFUSALS = {
  NotAllowedError: "The browser does not allow the microphone. Allow it in this site's settings, and try again.",
  NotFoundError: "No microphone was found. Connect one, and try again.",
};

async function openMicrophone() {
  if (!isSecureContext) throw new Error("A browser allows the microphone only over https. Type your message.");
  if (!navigator.mediaDevices || !window.MediaRecorder) throw new Error("This browser cannot record sound.");
  const { transcribes } = await get("status");
  if (!transcribes) throw new Error("This server is not set up for voice notes. Type your message, or ask your admin.");
  return navigator.mediaDevices.getUserMedia({ audio: true }).catch(({ name }) => {
    throw new Error(REFUSALS[name] ?? "The microphone does not work. Another program may be using it.");
  });
}

const inBase64 = (blob) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.readAsDataURL(blob);
  });

export function fileOf({ type, data }) {
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  return new File([bytes], `Voice note.${/ogg|webm/.exec(type)?.[0] ?? "m4a"}`, { type });
}

/** `seconds` is a number while it records. `note` is the finished recording: `{type, data}`. */
export function useRecorder(keptAs) {
  const [note, setNote] = useKept(keptAs);
  const [seconds, setSeconds] = useState(null);
  const session = useRef({}).current;

  const starting = useAction(async () => {
    const stream = await openMicrophone();
    function release() {
      for (const track of stream.getTracks()) track.stop();
    }
    if (session.isGone) return release();
    const recorder = new MediaRecorder(stream, { audioBitsPerSecond: BITS_PER_S });
    const began = Date.now();
    const timer = setInterval(() => {
      const elapsed = Math.floor((Date.now() - began) / 1000);
      if (elapsed >= LONGEST_S) finish();
      else setSeconds(elapsed);
    }, 250);
    session.recorder = recorder;
    // It also ends by itself, if the microphone is unplugged.
    session.ended = new Promise((resolve) => (recorder.ondataavailable = resolve)).then(async ({ data }) => {
      clearInterval(timer);
      release();
      if (data.size) setNote({ type: data.type, data: await inBase64(data) });
      setSeconds(null);
    });
    recorder.start();
    setSeconds(0);
  });

  /** Stops recording, and gives the note. */
  async function finish() {
    session.recorder?.stop();
    await session.ended;
    return readKept(keptAs);
  }

  async function discard() {
    await finish();
    setNote(undefined);
  }

  useEffect(() => {
    const warn = (event) => session.recorder?.state === "recording" && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => {
      removeEventListener("beforeunload", warn);
      session.isGone = true;
      finish();
    };
  }, []);
  const isActive = seconds !== null || Boolean(note);
  return { isActive, seconds, note, setNote, starting, finish, discard };
}
