// What a turn has streamed so far, and what it is waiting for.

export const NOTHING_YET = { message: "", title: "", text: "", attempt: 1, waiting: null };

/** A turn's live state after one of its events. */
export function afterEvent(live, event) {
  switch (event.type) {
    case "turn.started":
    case "turn.reset":
      return { ...NOTHING_YET, attempt: event.attempt };
    case "turn.waiting":
      return { ...live, waiting: event };
    case "message.delta":
      return { ...live, message: live.message + event.text, waiting: null };
    case "message.completed":
      return { ...live, message: event.text, waiting: null };
    case "draft.delta":
      return { ...live, [event.field]: live[event.field] + event.text, waiting: null };
    case "draft.completed":
      return { ...live, title: "", text: "" };
    default:
      return live;
  }
}
