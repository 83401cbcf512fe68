// Something that a person starts, and that may take a while or fail.

import { useRef, useState } from "../../vendor/preact.js";

/** Gives `{run, busy, error, clear}`. `run` passes its arguments to `work`, unless that is under way. */
export function useAction(work) {
  const [state, setState] = useState({ busy: false });
  const busy = useRef(false);

  async function run(...given) {
    if (busy.current) return;
    busy.current = true;
    setState({ busy: true });
    let error;
    try {
      await work(...given);
    } catch (caught) {
      error = caught;
    }
    busy.current = false;
    setState({ busy: false, error });
  }
  return { ...state, run, clear: () => setState({ busy: busy.current }) };
}
