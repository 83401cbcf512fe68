// Markdown from a model. HTML in it stays text, and an image is a link: loading it would tell its host who is looking.

import { DOMPurify, MarkdownIt } from "../../vendor/markdown.js";
import { html, useLayoutEffect, useRef } from "../../vendor/preact.js";

const TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s strong table tbody td th thead tr ul";
const ALLOWED = {
  ALLOWED_TAGS: TAGS.split(" "),
  ALLOWED_ATTR: ["href", "start"],
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

const markdown = new MarkdownIt({ breaks: true, linkify: true }).disable("image");
markdown.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);
// A column's alignment comes as a style attribute, which the content security policy refuses.
for (const cell of ["th", "td"]) markdown.renderer.rules[`${cell}_open`] = () => `<${cell}>`;

export function Markdown({ text }) {
  const node = useRef();
  useLayoutEffect(() => {
    const content = DOMPurify.sanitize(markdown.render(text), ALLOWED);
    for (const link of content.querySelectorAll("a")) {
      Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
    }
    for (const table of content.querySelectorAll("table")) table.tabIndex = 0; // It may scroll.
    node.current.replaceChildren(content);
  }, [text]);
  return html`<div class="markdown" dir="auto" ref=${node} />`;
}
