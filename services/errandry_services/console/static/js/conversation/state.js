// A conversation for components: loaded, followed, and redrawn on every change.

import { useLayoutEffect, useMemo, useReducer } from "../../vendor/preact.js";
import { Conversation } from "./conversation.js";

/** Gives the same Conversation for as long as `id` stays. Its `record` is undefined until it has loaded. */
export function useConversation(id) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const conversation = useMemo(() => new Conversation(id, redraw), [id]);
  useLayoutEffect(() => {
    conversation.open();
    return () => conversation.close();
  }, [conversation]);
  return conversation;
}
