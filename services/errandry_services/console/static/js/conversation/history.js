// The part of a conversation that has been read: its latest exchanges, and earlier ones on request.

import { all, get } from "../api/requests.js";

const PAGE = 30;

export class History {
  /** Oldest first. */
  messages = [];
  /** By id, newest first. */
  turns = new Map();
  /** A key for each message that stays the same when it is read again. */
  keys = new Map();
  /** The cursor of the page before the earliest one read. Null once the beginning has been read. */
  earlier = null;
  #exchanges = [];
  #url;

  constructor(conversationUrl) {
    this.#url = `${conversationUrl}/exchanges`;
  }

  /** Where to follow events from, if a turn is running. */
  get cursor() {
    return this.#exchanges.find(({ cursor }) => cursor)?.cursor;
  }

  async readLatest() {
    const page = await get(this.#url, { limit: PAGE });
    this.earlier = page.next;
    this.#hold(page.items.reverse());
  }

  async readEarlier() {
    const page = await get(this.#url, { limit: PAGE, after: this.earlier });
    this.earlier = page.next;
    this.#hold([...page.items.reverse(), ...this.#exchanges]);
  }

  /** Reads on from the first exchange that may have changed, or that has one of the `touched` ids. */
  async readChanges(touched) {
    const mayDiffer = ({ messages, turns }) =>
      turns.some((turn) => !turn.ended_at || turn.can_retry) ||
      turns.some((turn) => touched.has(turn.id) || touched.has(turn.approval?.id)) ||
      messages.some(({ attachments }) => attachments.some(({ id }) => touched.has(id)));
    // A pause may end with a turn for the user's last message.
    const asked = touched.has("task") && this.#exchanges.findLast(({ messages }) => messages[0]?.role === "user");
    const changed = this.#exchanges.find((one) => one === asked || mayDiffer(one));
    const first = (changed ?? this.#exchanges.at(-1))?.number ?? 0;
    const fresh = await all(this.#url, { first });
    this.#hold([...this.#exchanges.filter(({ number }) => number < first), ...fresh.reverse()]);
  }

  #hold(exchanges) {
    const keyed = ({ number, messages }) => messages.map((one, place) => [one, `${number} ${place} ${one.role}`]);
    this.#exchanges = exchanges;
    this.keys = new Map(exchanges.flatMap(keyed));
    this.messages = [...this.keys.keys()];
    this.turns = new Map(exchanges.flatMap(({ turns }) => turns.map((turn) => [turn.id, turn])).reverse());
  }
}
