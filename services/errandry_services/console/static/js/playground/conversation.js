// What the page knows of one conversation. What is stored is read from the API, again after every stored event;
// only the text that is still being written comes from the events themselves.

import { all, get, pause, post } from "../api.js";
import { follow } from "../stream.js";

const nothingYet = () => ({ message: "", title: "", text: "", attempt: 1, waiting: null });

export class Conversation extends EventTarget {
  messages = [];
  turns = new Map();
  drafts = new Map();
  connected = true;
  error = null;
  /** The node of a tree that is at work, or waiting for the user. */
  currentNode = null;
  #live = new Map();
  #signal;
  #stale = false;
  #isTree = false;
  #reading = null;

  constructor(id, signal) {
    super();
    this.id = id;
    this.#signal = signal;
  }

  async open() {
    const base = `conversations/${this.id}`;
    const [record, task, drafts] = await Promise.all([
      get(base),
      get(`${base}/task`),
      all(`${base}/drafts`),
      this.#read(),
    ]);
    Object.assign(this, { record, task, drafts: new Map(drafts.map((draft) => [draft.version, draft])) });
    // From the first event, so that a reload also learns that a turn is waiting, or on its second attempt.
    follow(this.id, this.#signal, {
      onEvents: (events) => this.#take(events),
      onConnection: (connected) => this.#change({ connected }),
    }).catch((error) => this.#change({ error }));
  }

  /** The turns that have not ended, newest first. */
  get unfinished() {
    return [...this.turns.values()].filter((turn) => !turn.ended_at);
  }

  get facts() {
    return [...this.turns.values()].find((turn) => turn.status === "completed")?.facts ?? this.record.facts;
  }

  get latestDraft() {
    return this.drafts.get(Math.max(0, ...this.drafts.keys()));
  }

  /** The title and text of a draft that is streaming now. */
  get streamingDraft() {
    return [...this.#live.values()].find(({ title, text }) => title || text);
  }

  live(turnId) {
    return this.#live.get(turnId) ?? nothingYet();
  }

  /** An action may hand the draft to another task, and so lead to a new conversation. */
  async send(message) {
    const accepted = await post(`conversations/${this.id}/messages`, message);
    if (accepted.conversation_id === this.id) this.refresh();
    else location.hash = `#/chat/${accepted.conversation_id}`;
  }

  /** Newest first, so that cancelling one turn does not start the next. */
  async stop() {
    for (const turn of this.unfinished) await post(`turns/${turn.id}/cancel`);
  }

  async retry(turnId) {
    await post(`turns/${turnId}/retry`);
    this.refresh();
  }

  async saveDraft(edit) {
    const draft = await post(`conversations/${this.id}/drafts`, edit);
    this.drafts.set(draft.version, draft);
  }

  /** One read at a time, so that an older answer never replaces a newer one. */
  refresh() {
    this.#stale = true;
    this.#reading ??= this.#readWhileStale().finally(() => (this.#reading = null));
  }

  async #readWhileStale() {
    while (this.#stale && !this.#signal.aborted) {
      this.#stale = false;
      try {
        await this.#read();
        this.#change({ error: null });
      } catch (error) {
        this.#change({ error });
        if (!error.transient) return;
        this.#stale = true;
        await pause(1000);
      }
    }
  }

  async #read() {
    // The record holds a tree's path, but also the form's images, so only trees read it again.
    const [messages, turns, record] = await Promise.all([
      all(`conversations/${this.id}/messages`),
      all("turns", { conversation_id: this.id }),
      this.#isTree ? get(`conversations/${this.id}`) : null,
    ]);
    Object.assign(this, { messages, turns: new Map(turns.map((turn) => [turn.id, turn])) }, record && { record });
  }

  #take(events) {
    for (const event of events) this.#apply(event);
    if (events.some((event) => "sequence" in event)) this.refresh();
    this.#change();
  }

  #apply(event) {
    const live = this.live(event.turn_id);
    const keep = (changes) => this.#live.set(event.turn_id, { ...live, ...changes });
    switch (event.type) {
      case "turn.started":
      case "turn.reset":
        return keep({ ...nothingYet(), attempt: event.attempt });
      case "turn.waiting":
        return keep({ waiting: event });
      case "message.delta":
        return keep({ message: live.message + event.text, waiting: null });
      case "message.completed":
        return keep({ message: event.text, waiting: null });
      case "draft.delta":
        return keep({ [event.field]: live[event.field] + event.text, waiting: null });
      case "draft.completed":
        this.drafts.set(event.version, event);
        return keep({ title: "", text: "" });
      case "node.started":
      case "node.completed":
        this.currentNode = event.type === "node.started" ? event.node : null;
        this.#isTree = true;
        return;
      case "turn.completed":
      case "turn.failed":
      case "turn.cancelled":
        return keep({ title: "", text: "", waiting: null });
    }
  }

  #change(changes) {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }
}
