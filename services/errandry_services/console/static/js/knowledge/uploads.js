// The files on their way to a collection, sent one at a time. They and their errors outlast a change of page.

import { useLayoutEffect, useReducer } from "../../vendor/preact.js";
import { Problem } from "../api/problems.js";
import { get, upload } from "../api/requests.js";
import { documentPath } from "./names.js";

const BAD_NAME = "A document cannot have this name. Rename the file, and add it again.";

/** Each is `{collection, file, state, replaces, error}`. `state` is waiting, sending, exists or failed. */
const uploads = new Set();
const listeners = new Set();
let isSending = false;

// The next key may be another tenant's.
addEventListener("sessionchange", () => uploads.clear());
addEventListener("beforeunload", (event) => isSending && event.preventDefault());

function announce(sent) {
  for (const listener of listeners) listener(sent);
}

function change(item, changes) {
  Object.assign(item, changes);
  announce();
  sendAll();
}

export function add(collection, file, error) {
  const item = { collection, file };
  uploads.add(item);
  change(item, { state: error ? "failed" : "waiting", error });
}

export const retry = (item) => change(item, { state: "waiting", error: undefined });
export const replace = (item) => change(item, { state: "waiting", replaces: true });

export function dismiss(item) {
  uploads.delete(item);
  announce();
}

async function sendAll() {
  if (isSending) return;
  isSending = true;
  const next = () => [...uploads].find(({ state }) => state === "waiting");
  for (let item = next(); item; item = next()) {
    change(item, { state: "sending" });
    try {
      await send(item);
    } catch (error) {
      change(item, { state: "failed", error: error.code === "invalid_request" ? new Error(BAD_NAME) : error });
    }
  }
  isSending = false;
}

async function send(item) {
  const at = documentPath(item.collection, item.file.name);
  // Asked now, since the list on the page may be older than a colleague's upload.
  const earlier = await get(at).catch((error) => (error.code === "document_not_found" ? null : Promise.reject(error)));
  if (!uploads.has(item)) return;
  if (earlier?.in_folder) throw new Problem({ status: 409, code: "document_in_folder" });
  const wouldLose = earlier && (earlier.is_searched || earlier.status !== "failed");
  if (wouldLose && !item.replaces) return change(item, { state: "exists" });
  await upload("PUT", at, item.file);
  uploads.delete(item);
  announce(item);
}

/** The collection's uploads. `onSent` is called after each one that the gateway has taken. */
export function useUploads(collection, onSent) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  useLayoutEffect(() => {
    function listener(sent) {
      redraw();
      if (sent?.collection === collection) onSent();
    }
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, [collection, onSent]);
  return [...uploads].filter((item) => item.collection === collection);
}
