// Sends what is in the message box once: however often, from whichever tab and however quickly it is asked for.

import { useEffect, useRef } from "../../vendor/preact.js";
import { newIdempotencyKey } from "../api/requests.js";
import { useAction } from "../ui/action.js";
import { keep, readKept, useKept } from "../ui/kept.js";

/** Gives the box's `text` and `setText`, and the action `send`. `deliver(fields, files, once)` makes the request. */
export function useSending(keptAs, attachments, deliver) {
  const [text, store] = useKept(`${keptAs}/message`, "");
  const lastTry = `${keptAs}/tried`;
  /** What the box held at each Enter that has not been acted on. */
  const asked = useRef([]);

  // A message keeps its Idempotency-Key for as long as it is in the box. The same words typed again are a new one.
  function keyFor(words, files) {
    const [last, ids] = [readKept(lastTry), files.map(({ id }) => id).join()];
    const once = last?.words === words && last.ids === ids ? last.once : newIdempotencyKey();
    keep(lastTry, { words, ids, once });
    return once;
  }
  function setText(typed) {
    if (!typed.startsWith(readKept(lastTry)?.words ?? "")) keep(lastTry, undefined);
    store(typed);
  }

  async function sendOne(words) {
    const files = await attachments.whenUploaded();
    if (!words.trim() && !files.length) return;
    await deliver({ text: words }, files, keyFor(words, files));
    // What was typed while the message was on its way stays.
    const rest = (typed) => (typed.startsWith(words) ? typed.slice(words.length) : typed);
    asked.current = asked.current.map(rest);
    store(rest);
    attachments.forget(files);
    keep(lastTry, undefined);
  }
  const send = useAction(async () => {
    try {
      while (asked.current.length) await sendOne(asked.current.shift());
    } finally {
      asked.current = [];
    }
  });
  function run() {
    asked.current.push(readKept(`${keptAs}/message`) ?? "");
    send.run();
  }

  // The message that failed is gone: deleted here, or sent from another tab.
  const isEmpty = !text && !attachments.uploaded.length && !attachments.pending.length;
  useEffect(() => {
    if (!isEmpty) return;
    send.clear();
    keep(lastTry, undefined);
  }, [isEmpty]);
  return { text, setText, send: { ...send, run } };
}
