// The gateway's HTTP API. Paths are relative to /v1/.

import { parse } from "./json.js";
import { Problem } from "./problems.js";
import { signOut, storedKey } from "./session.js";

const ROOT = new URL("../v1/", document.baseURI);
const TIMEOUT_MS = 20_000;
const SLOWEST_BYTES_PER_MS = 10;
const WRITE_TRIES = 3;
const SAME_WRITE_MS = 600_000;

const unreachable = () => Promise.reject(new Problem({ code: "unreachable" }));

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A template tag that encodes each value as one part of a path: path`tasks/${name}/text`. */
export const path = (strings, ...values) => String.raw({ raw: strings }, ...values.map(encodeURIComponent));

/** Returns a 2xx response whose body is still unread, or throws a Problem. */
export async function open(path, { query = {}, headers, key = storedKey(), ...options } = {}) {
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const init = { ...options, cache: "no-store", headers: { Authorization: `Bearer ${key}`, ...headers } };
  const response = await fetch(url, init).catch(unreachable);
  if (response.ok) return response;
  // A proxy in front of the gateway answers with pages of its own.
  const document = await response.text().then(parse).catch(() => null);
  const problem = new Problem({ ...document, status: response.status });
  if (response.status === 401 && key === storedKey()) signOut(problem.message);
  throw problem;
}

async function request(path, options, bytes = 0) {
  const signal = AbortSignal.timeout(TIMEOUT_MS + Math.ceil(bytes / SLOWEST_BYTES_PER_MS));
  const text = await (await open(path, { signal, ...options })).text().catch(unreachable);
  return text ? parse(text) : null;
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

const asJson = (body) => ({ body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });

/** A POST that changes nothing, such as a check or a search. */
export const ask = (path, body) => request(path, { method: "POST", ...asJson(body) });

export const newIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

async function withRetries(path, options, once, bytes) {
  const headers = { ...options.headers, "Idempotency-Key": once };
  for (let tries = 1; ; tries++) {
    try {
      return await request(path, { ...options, headers }, bytes);
    } catch (error) {
      if (!error.transient || tries === WRITE_TRIES) throw error;
      await pause(300 * tries);
    }
  }
}

/** A write whose answer was lost keeps its Idempotency-Key, so it counts once if the person sends it again. */
async function write(method, path, body, givenKey) {
  const options = { method, ...(body && asJson(body)) };
  if (givenKey) return withRetries(path, options, givenKey, options.body.length);
  const item = `errandry.unanswered ${method} ${path}`;
  const last = JSON.parse(sessionStorage.getItem(item));
  const isRepeat = last && last.body === options.body && Date.now() - last.at < SAME_WRITE_MS;
  const once = isRepeat ? last.once : newIdempotencyKey();
  try {
    sessionStorage.setItem(item, JSON.stringify({ body: options.body, once, at: Date.now() }));
  } catch {
    // The body is too large to remember. The tries below still share their key.
  }
  let lost = false;
  try {
    return await withRetries(path, options, once, options.body?.length);
  } catch (error) {
    lost = error.transient;
    throw error;
  } finally {
    if (!lost) sessionStorage.removeItem(item);
  }
}

/** `once` is an Idempotency-Key, from a caller that knows better which requests are the same. */
export const post = (path, body = {}, once = null) => write("POST", path, body, once);
export const put = (path, body) => write("PUT", path, body);
export const patch = (path, body) => write("PATCH", path, body);
export const remove = (path) => write("DELETE", path);

/** PUT sends the file as the body, and POST as the field `file` of a form. */
export function upload(method, path, file) {
  const form = new FormData();
  form.set("file", file);
  return withRetries(path, { method, body: method === "PUT" ? file : form }, newIdempotencyKey(), file.size);
}
