// The small parts that every view is made of.

import { open } from "./api.js";
import { el, fill } from "./dom.js";
import { asText } from "./json.js";

const TONES = {
  good: ["completed", "succeeded", "up"],
  bad: ["failed", "down"],
  warn: ["pending", "unknown"],
  busy: ["queued", "running", "approved"],
};

export function badge(status) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "plain";
  return el(`span.badge.${tone}`, status);
}

export const button = (label, onclick, kind = "plain") => el(`button.${kind}`, { type: "button", onclick }, label);

export const prose = (text) => el("p.prose", { dir: "auto" }, text);

export const empty = (title, hint) => el("div.empty", el("strong", title), el("p", hint));

export const heading = (title, ...extras) =>
  el("div.heading", el("h1", { tabindex: -1, dir: "auto" }, title), el("div.row", extras));

/** Hidden while it is empty. */
export const alertLine = (text) => el("p.alert", { role: "alert" }, text);

export const facts = (pairs) =>
  el(
    "dl.facts",
    pairs.map(([name, value]) => value && el("div", el("dt", name), el("dd", { dir: "auto" }, value))),
  );

/** Facts or a draft's data under a heading, if there are any. */
export function valueList(title, values) {
  const pairs = Object.entries(values ?? {}).map(([name, value]) => [name, el("span", asText(value))]);
  return pairs.length > 0 && el("div.sources", { role: "group", "aria-label": title }, el("h3", title), facts(pairs));
}

let fields = 0;

export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  const described = hint && el("small", { id: `${control.id}-hint` }, hint);
  if (described) control.setAttribute("aria-describedby", described.id);
  return el("div.field", el("label", { for: control.id, dir: "auto" }, label), control, described);
}

export function textArea(value = "", attributes = {}) {
  return el("textarea", { rows: 1, dir: "auto", ...attributes }, value);
}

export function select(options, chosen, attributes = {}) {
  const option = ({ value, label }) => el("option", { value, selected: value === chosen }, label);
  return el("select", attributes, options.map(option));
}

/** A link if the address is http or https, and otherwise only its text. */
export function outsideLink(address, label) {
  const url = URL.canParse(address) ? new URL(address) : null;
  if (!["http:", "https:"].includes(url?.protocol)) return el("span", { dir: "auto" }, label || address);
  return el("a", { href: url.href, target: "_blank", rel: "noopener noreferrer", dir: "auto" }, label || url.href);
}

const OWN_DOCUMENT = /^\/v1\/(knowledge\/[^/?#]+\/documents\/[^/?#]+\/content)$/;

/** The API serves a document only to a key, which a link cannot send. */
function downloadButton(path, name, label) {
  const alert = alertLine();
  async function download() {
    const href = URL.createObjectURL(await (await open(path)).blob());
    el("a", { href, download: name.split("/").at(-1) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return [button(label, handler(alert, download), "chip"), alert];
}

export function fileList(files) {
  const item = ({ name, error }) => el("li", el("span", { dir: "auto" }, name), error && el("small", ` ${error.detail}`));
  return files.length > 0 && el("div.sources", el("h3", "Attachments"), el("ol", files.map(item)));
}

export function sourceList(sources) {
  const item = ({ title, url, page }) => {
    const path = title && url?.match(OWN_DOCUMENT)?.[1];
    if (path) return el("li", downloadButton(path, title, page ? `${title}, page ${page}` : title));
    const link = outsideLink(url, title);
    return el("li", link, title && link.host && el("small", ` ${link.host}`));
  };
  return sources.length > 0 && el("div.sources", el("h3", "Sources"), el("ol", sources.map(item)));
}

/** An event handler that runs `work` once at a time, and shows in `alert` why it failed. */
export function handler(alert, work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    // Not `disabled`, which would drop the keyboard's focus.
    const control = event?.submitter ?? event?.currentTarget;
    control?.setAttribute("aria-disabled", "true");
    fill(alert);
    try {
      await work(event);
    } catch (error) {
      fill(alert, error.message);
    } finally {
      busy = false;
      control?.removeAttribute("aria-disabled");
    }
  };
}
