// What a person has typed and not yet sent. It is in localStorage, so it outlasts a reload, and all tabs show the same.

import { useLayoutEffect, useMemo, useReducer } from "../../vendor/preact.js";

const PREFIX = "errandry.kept ";
const KEPT_MS = 30 * 86_400_000;

/** What localStorage had no room for. */
const unsaved = new Map();
const listeners = new Set();
let owner = "";

const itemOf = (name) => `${owner}${name}`;
const items = (prefix) =>
  [...new Set([...Object.keys(localStorage), ...unsaved.keys()])].filter((item) => item.startsWith(prefix));
const entry = (item) => JSON.parse(unsaved.get(item) ?? localStorage.getItem(item));

addEventListener("storage", ({ key }) => announce(key));
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

function announce(item) {
  for (const listener of listeners) listener(item);
}

function drop(item) {
  unsaved.delete(item);
  localStorage.removeItem(item);
  announce(item);
}

/** From now on, names belong to this key alone. */
export function keepFor({ tenant, name }) {
  owner = `${PREFIX}${JSON.stringify([tenant, name])} `;
  for (const item of items(PREFIX)) if (Date.now() - entry(item).at > KEPT_MS) drop(item);
}

export const readKept = (name) => entry(itemOf(name))?.value;

/** Undefined forgets it. */
export function keep(name, value) {
  const item = itemOf(name);
  if (value === undefined) return drop(item);
  const text = JSON.stringify({ value, at: Date.now() });
  try {
    localStorage.setItem(item, text);
    unsaved.delete(item);
  } catch {
    unsaved.set(item, text);
  }
  announce(item);
}

export const keptNames = (prefix = "") => items(itemOf(prefix)).map((item) => item.slice(owner.length));

/** Forgets every name with this beginning, such as all that belongs to a deleted conversation. */
export function forgetKept(prefix = "") {
  for (const item of items(itemOf(prefix))) drop(item);
}

/** As useState, for a JSON value. Setting it to `initial` or to undefined forgets it. */
export function useKept(name, initial) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const item = itemOf(name);
  useLayoutEffect(() => {
    const listener = (changed) => (changed === item || changed === null) && redraw();
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, [item]);
  const text = unsaved.get(item) ?? localStorage.getItem(item);
  const value = useMemo(() => JSON.parse(text)?.value, [text]);

  function set(change) {
    const next = typeof change === "function" ? change(readKept(name) ?? initial) : change;
    keep(name, JSON.stringify(next) === JSON.stringify(initial) ? undefined : next);
  }
  return [value ?? initial, set];
}
