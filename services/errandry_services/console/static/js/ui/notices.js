// Small parts that show something, and take no input.

import { html, useEffect, useLayoutEffect, useRef } from "../../vendor/preact.js";

const TONES = {
  good: ["completed", "succeeded", "ready", "passed"],
  bad: ["failed"],
  warn: ["pending", "unknown"],
  busy: ["queued", "running", "approved", "processing"],
};

/** A status, or `children` in a `tone`: good, bad, warn, busy or plain. */
export function Badge({ status, tone, children }) {
  const shown = tone ?? Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "plain";
  return html`<span class="badge ${shown}">${children ?? status}</span>`;
}

/** An Error or a text, brought into view. Nothing without one. */
export function Alert({ error }) {
  const node = useRef();
  const text = error?.message ?? error;
  useLayoutEffect(() => void node.current?.scrollIntoView({ block: "nearest" }), [text]);
  return text ? html`<p class="alert" role="alert" ref=${node}>${text}</p>` : null;
}

/** Plain text, with its line breaks. */
export const Prose = ({ children }) => html`<p class="prose" dir="auto">${children}</p>`;

export const Empty = ({ title, children }) =>
  html`<div class="empty"><strong>${title}</strong><p>${children}</p></div>`;

/** A page's one heading, which also names the tab. `children` stand beside it. */
export function Heading({ title, children }) {
  useEffect(() => {
    document.title = `${title} · Errandry`;
  }, [title]);
  return html`<div class="heading"><h1 dir="auto">${title}</h1><div class="row">${children}</div></div>`;
}

/** `pairs` are `[name, value]`. One without a value is left out. */
export function Pairs({ pairs }) {
  const pair = ([name, value]) => html`<div><dt>${name}</dt><dd dir="auto">${value}</dd></div>`;
  return html`<dl class="facts">${pairs.filter(([, value]) => value || value === 0).map(pair)}</dl>`;
}

/** A link if the address is http or https, and otherwise only its text. */
export function OutsideLink({ href, children }) {
  const url = URL.canParse(href) ? new URL(href) : null;
  if (!["http:", "https:"].includes(url?.protocol)) return html`<span dir="auto">${children || href}</span>`;
  return html`<a href=${url.href} target="_blank" rel="noopener noreferrer" dir="auto">${children || url.href}</a>`;
}
