// Times, durations and names, for people.

import { html } from "../../vendor/preact.js";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const LANGUAGES = new Intl.DisplayNames(undefined, { type: "language" });

export const Moment = ({ at, seconds }) =>
  html`<time datetime=${at} title=${at}>${(seconds ? EXACT : DATE).format(new Date(at))}</time>`;

export function languageName(code) {
  try {
    return LANGUAGES.of(code.replaceAll("_", "-"));
  } catch {
    return code; // A task may use a code that is no language tag.
  }
}

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const clock = (iso) => new Date(iso).toLocaleTimeString();

/** In milliseconds, or null if either end has not come. */
export const between = (start, end) => (start && end ? Math.max(0, new Date(end) - new Date(start)) : null);

export function duration(ms) {
  if (ms === null) return "–";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

/** Ids begin with their time, so only their ends tell them apart. */
export const shortId = (id) => id.slice(-8);

export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
