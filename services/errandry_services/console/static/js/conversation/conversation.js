// What the page knows of one conversation. What is stored is read from the API, again after the events that change it;
// only the text that is still being written comes from the events themselves.

import { all, get, path, pause, post } from "../api/requests.js";
import { follow } from "../api/stream.js";
import { words } from "../ui/format.js";
import { History } from "./history.js";
import { afterEvent, NOTHING_YET } from "./live.js";

const RETRY_MS = 1000;

export class Conversation {
  /** The versions that have been read, by number. */
  drafts = new Map();
  /** The version that the person has picked to look at, until a new one arrives. */
  chosenVersion = null;
  /** Calls that were seen waiting, by id. One may wait for longer than the exchanges that are read go back. */
  #earlierCalls = new Map();
  connected = true;
  #streamError = null;
  #readError = null;
  #titles = new Map();
  #live = new Map();
  /** What must be read again: "task", "record", "history", and the ids of turns, calls and files. */
  #stale = new Set();
  #reads = Promise.resolve();
  #closing = new AbortController();
  #frame = null;
  #url;
  #redraw;

  constructor(id, redraw) {
    this.id = id;
    this.#url = path`conversations/${id}`;
    this.#redraw = redraw;
    this.history = new History(this.#url);
  }

  async open() {
    let cursor;
    await this.#read(async () => {
      // The record comes first, so that its cursor is no later than anything else that is read.
      const record = await get(this.#url);
      const [task, tree] = await Promise.all([this.#task(), get(`${this.#url}/tree`), this.history.readLatest()]);
      Object.assign(this, { record, task, tree });
      // From the start of a running attempt, so that a reload also learns that it is waiting, or the second one.
      cursor = this.history.cursor ?? record.cursor;
      if (this.history.cursor) this.#stale.add("task");
    });
    if (!cursor) return;
    follow(this.id, this.#closing.signal, {
      cursor,
      onEvents: (events) => this.#take(events),
      onConnection: (connected) => this.#change({ connected }),
    }).catch((error) => {
      this.#streamError = error;
      this.#change();
    });
  }

  close() {
    this.#closing.abort();
  }

  get error() {
    return this.#streamError ?? this.#readError;
  }

  get messages() {
    return this.history.messages;
  }

  get turns() {
    return this.history.turns;
  }

  /** The turns that have not ended, newest first. */
  get unfinished() {
    return [...this.turns.values()].filter((turn) => !turn.ended_at);
  }

  get earlierCalls() {
    return [...this.#earlierCalls.values()].filter(({ turn_id }) => !this.turns.has(turn_id));
  }

  /** The name of the task that the draft, the facts and the actions belong to. */
  get serving() {
    return this.record?.current_task ?? this.record?.task;
  }

  get facts() {
    const latest = [...this.turns.values()].find(({ status, task }) => status === "completed" && task === this.serving);
    return latest?.facts ?? this.record?.facts ?? {};
  }

  get path() {
    return this.record?.path ?? [];
  }

  /** The node of a tree that is at work, or waiting for the user. */
  get currentNode() {
    return this.tree?.current ?? null;
  }

  /** The title and text of a draft that is streaming now. */
  get streamingDraft() {
    return [...this.#live].find(([id, { title, text }]) => (title || text) && !this.turns.get(id)?.ended_at)?.[1];
  }

  live = (turnId) => this.#live.get(turnId) ?? NOTHING_YET;

  titleOf = (name) => (name === this.task.name ? this.task.title : (this.#titles.get(name) ?? words(name)));

  showVersion = (chosenVersion) => this.#change({ chosenVersion });

  /** Gives the API's answer. An action may hand the draft to another task, and so name a new conversation. */
  send = (message, once) => this.#write(`${this.#url}/messages`, message, { once });

  retry = (turnId) => this.#write(path`turns/${turnId}/retry`, {}, { stale: [turnId] });

  /** Changes the `rating` or the `comment`. No event tells of either, so the other one is read first. */
  async rate(turnId, change) {
    const { feedback } = await get(path`turns/${turnId}`);
    const body = { rating: feedback?.rating, comment: feedback?.comment, ...change };
    await this.#write(path`turns/${turnId}/feedback`, body, { stale: [turnId] });
  }

  saveDraft = (edit) => this.#write(`${this.#url}/drafts`, edit, { stale: ["record"] });

  restoreDraft = (versions) => this.#write(`${this.#url}/drafts/restore`, versions, { stale: ["record"] });

  /** Newest first, so that cancelling one turn does not start the next. */
  async stop() {
    for (const turn of this.unfinished) await post(path`turns/${turn.id}/cancel`);
  }

  refresh = (...ids) => this.#refresh("record", ...ids);

  readEarlier = () => this.#read(() => this.history.earlier && this.history.readEarlier());

  readAllDrafts = () => this.#read(async () => this.#addDrafts(await all(`${this.#url}/drafts`)));

  /** Reads again after a refusal too, which shows that the page was behind. */
  async #write(url, body, { stale = [], once }) {
    try {
      return await post(url, body, once);
    } finally {
      // A read that fails goes on trying, which the write must not wait for.
      await Promise.race([this.#refresh(...stale), pause(RETRY_MS)]);
    }
  }

  #refresh(...names) {
    for (const name of ["history", ...names]) this.#stale.add(name);
    let stale;
    return this.#read(async () => {
      if (!stale) [stale, this.#stale] = [this.#stale, new Set()];
      if (!stale.size) return;
      // The record holds the form's images, so it is not read after every event.
      const [task, record, tree] = await Promise.all([
        stale.has("task") ? this.#task() : this.task,
        stale.has("task") || stale.has("record") ? get(this.#url) : this.record,
        stale.has("task") || (stale.has("record") && this.tree.start) ? get(`${this.#url}/tree`) : this.tree,
        this.history.readChanges(stale),
        ...this.earlierCalls.filter(({ id }) => stale.has(id)).map(({ id }) => this.#readCall(id)),
      ]);
      Object.assign(this, { task, record, tree });
    });
  }

  /** One read at a time, so that an older answer never replaces a newer one. */
  #read(work) {
    this.#reads = this.#reads.then(async () => {
      while (!this.#closing.signal.aborted) {
        try {
          await work();
          this.#addDrafts([this.record.draft, ...[...this.turns.values()].map(({ draft }) => draft)]);
          for (const id of this.#live.keys()) if (this.turns.get(id)?.ended_at) this.#live.delete(id);
          const call = this.record.pending_approval;
          if (call && this.history.earlier && !this.#earlierCalls.has(call.id)) this.#earlierCalls.set(call.id, call);
          this.#readError = null;
          return this.#change();
        } catch (error) {
          this.#readError = error;
          this.#change();
          if (!error.transient) return;
          await pause(RETRY_MS);
        }
      }
    });
    return this.#reads;
  }

  async #readCall(id) {
    this.#earlierCalls.set(id, await get(path`approvals/${id}`));
  }

  async #task() {
    const task = await get(`${this.#url}/task`);
    if (task.tasks.length && !this.#titles.size) {
      this.#titles = new Map((await all("tasks")).map(({ name, title }) => [name, title]));
    }
    return task;
  }

  #addDrafts(drafts) {
    const newest = Math.max(0, ...this.drafts.keys());
    for (const draft of drafts.filter(Boolean)) {
      this.drafts.set(draft.version, draft);
      if (draft.version > newest) this.chosenVersion = null;
    }
  }

  #take(events) {
    for (const event of events.filter(({ turn_id }) => turn_id)) {
      this.#live.set(event.turn_id, afterEvent(this.live(event.turn_id), event));
    }
    const stored = events.filter((event) => "sequence" in event);
    this.#addDrafts(stored.filter(({ type }) => type === "draft.completed"));
    if (stored.length) this.#refresh(...stored.flatMap((event) => outdatedBy(event, this.tree)));
    // Text may arrive many times faster than the screen is drawn.
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.#change();
    });
  }

  #change(changes) {
    Object.assign(this, changes);
    if (!this.#closing.signal.aborted) this.#redraw();
  }
}

function outdatedBy({ type, turn_id, approval_id, file }, tree) {
  const [kind] = type.split(".");
  const isInRecord = ["node", "approval"].includes(kind) || (kind === "turn" && tree.start);
  const parts = [["conversation", "task"].includes(kind) && "task", isInRecord && "record"];
  return [...parts, turn_id, approval_id, file?.id].filter(Boolean);
}
