// The gateway's HTTP API.

import { parse } from "./json.js";
import { signOut, storedKey } from "./session.js";

const ROOT = new URL("../v1/", document.baseURI);
const POST_TRIES = 3;

export class Problem extends Error {
  constructor({ status = 0, code, detail }) {
    super(detail);
    Object.assign(this, { status, code });
  }

  /** Whether the same request may well succeed later. */
  get transient() {
    return this.status === 0 || this.status >= 500;
  }
}

const unreachable = () =>
  new Problem({ code: "unreachable", detail: "The gateway does not answer. Check that it is running, and try again." });

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Returns a 2xx response whose body is still unread, or throws a Problem. */
export async function open(path, { query = {}, headers, key = storedKey(), ...options } = {}) {
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const init = { ...options, cache: "no-store", headers: { Authorization: `Bearer ${key}`, ...headers } };
  const response = await fetch(url, init).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  if (response.status === 401 && key === storedKey()) signOut("This key is no longer valid. Sign in with another.");
  // A proxy in front of the gateway answers with pages of its own.
  const { code, detail } = (await response.json().catch(() => null)) ?? {};
  throw new Problem({ status: response.status, code, detail: detail ?? `The server answered ${response.status}.` });
}

async function request(path, options) {
  const response = await open(path, options);
  return parse(await response.text().catch(() => Promise.reject(unreachable())));
}

export const get = (path, query) => request(path, { query });

export const describeKey = (key) => request("key", { key });

/** Every item of a list. */
export async function all(path, query) {
  const items = [];
  let after;
  do {
    const page = await get(path, { ...query, after, limit: 1000 });
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}

/** A request whose answer was lost is sent again under the same Idempotency-Key, so it counts once. */
export async function post(path, body = {}) {
  const once = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "Content-Type": "application/json", "Idempotency-Key": once };
  for (let tries = 1; ; tries++) {
    try {
      return await request(path, { method: "POST", headers, body: JSON.stringify(body) });
    } catch (error) {
      if (!error.transient || tries === POST_TRIES) throw error;
      await pause(300 * tries);
    }
  }
}
