// A conversation's events. They are read with fetch, because an EventSource cannot send the key in a header.

import { Problem } from "./problems.js";
import { open, pause } from "./requests.js";
import { parse } from "./json.js";

const SILENCE_MS = 45_000; // Three of the gateway's heartbeats.
const LONGEST_PAUSE_MS = 5000;

/** Passes on each event after `cursor` once, in batches, until `signal` aborts. Throws if it is refused for good. */
export async function follow(conversationId, signal, { cursor, onEvents, onConnection }) {
  let failures = 0;
  while (!signal.aborted) {
    // A browser allows six connections to a host, so a hidden tab closes its stream and catches up later.
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      continue;
    }
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
    signal.addEventListener("abort", hangUp, { signal: connection.signal });
    try {
      const headers = cursor ? { "Last-Event-ID": cursor } : {};
      const response = await open(`conversations/${conversationId}/events`, { headers, signal: connection.signal });
      failures = 0;
      onConnection(true);
      for await (const frames of batches(response, hangUp)) {
        cursor = frames.at(-1).id;
        onEvents(frames.map((frame) => parse(frame.data)));
      }
    } catch (error) {
      if (!(error instanceof Problem && error.transient)) throw error;
    } finally {
      hangUp();
    }
    if (signal.aborted || document.hidden) continue;
    onConnection(false);
    await pause(Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS));
  }
}

/** Ends when the connection does, in whatever way. */
async function* batches(response, hangUp) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const watchdog = setTimeout(hangUp, SILENCE_MS);
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    clearTimeout(watchdog);
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    const frames = blocks.map(fields).filter((frame) => frame.data);
    if (frames.length) yield frames;
  }
}

function fields(block) {
  const split = (line, colon = line.indexOf(":")) => [line.slice(0, colon), line.slice(colon + 1).trimStart()];
  return Object.fromEntries(block.split("\n").map((line) => split(line)));
}
