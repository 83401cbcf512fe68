// Reading from the API into a component.

import { html, useEffect, useMemo, useRef, useState } from "../../vendor/preact.js";
import { Button } from "./controls.js";
import { Alert } from "./notices.js";

const RETRY_MS = 3000;

/**
 * Gives `{data, error, loadedAt, reload}` for `load()`. They always belong to the present `inputs`.
 * It reads again `every` milliseconds while the tab is visible, and after a failure that may pass. Old data stays
 * meanwhile. `reload()` gives a promise of a read that began after the call.
 */
export function useLoad(load, inputs, { every } = {}) {
  const [state, setState] = useState({});
  const latest = useRef();
  latest.current = { load, every };

  const reader = useMemo(() => {
    let timer;
    let reads = 0;
    const reader = {
      stopped: false,
      async reload() {
        clearTimeout(timer);
        if (reader.stopped) return;
        const read = ++reads;
        let news;
        try {
          news = { data: await latest.current.load(), loadedAt: Date.now() };
        } catch (error) {
          news = { error };
        }
        if (reader.stopped || read !== reads) return;
        setState((old) => ({ ...(old.reader === reader && old), error: undefined, ...news, reader }));
        reader.schedule(news.error?.transient ? RETRY_MS : latest.current.every);
      },
      schedule(ms) {
        clearTimeout(timer);
        if (ms) timer = setTimeout(() => document.hidden || reader.reload(), ms);
      },
    };
    return reader;
  }, inputs);

  const mine = state.reader === reader ? state : {};
  useEffect(() => {
    reader.reload();
    return () => {
      reader.stopped = true;
    };
  }, [reader]);
  useEffect(() => {
    if (mine.loadedAt && !mine.error) reader.schedule(every);
    if (!every && !mine.error?.transient) return;
    const onVisible = () => document.hidden || reader.reload();
    document.addEventListener("visibilitychange", onVisible);
    return () => document.removeEventListener("visibilitychange", onVisible);
  }, [reader, every, mine.error?.transient]);
  return { data: mine.data, error: mine.error, loadedAt: mine.loadedAt, reload: reader.reload };
}

/** Shows what `useLoad` gave: `children` is a function of the data. An error stands above any data from before it. */
export function Loaded({ from: { data, error, reload }, children }) {
  const again = error?.transient && html`<${Button} onClick=${reload}>Try again<//>`;
  return html`
    ${error && html`<div class="row"><${Alert} error=${error} />${again}</div>`}
    ${data === undefined ? !error && html`<p class="loading muted" role="status">Loading…</p>` : children(data)}
  `;
}
