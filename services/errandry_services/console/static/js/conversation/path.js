// The nodes that a tree task has passed, each with its answer, and the one that it is at.

import { html, useLayoutEffect, useRef } from "../../vendor/preact.js";
import { Badge } from "../ui/notices.js";

export function Path({ conversation: { path, currentNode } }) {
  const list = useRef();
  const isEmpty = !path.length && !currentNode;
  // A long path scrolls, and its end is what matters, also once a hidden or resized list has been laid out anew.
  useLayoutEffect(() => {
    if (isEmpty) return;
    const node = list.current;
    const sizes = new ResizeObserver(() => node.scrollTo(node.scrollWidth, node.scrollHeight));
    sizes.observe(node);
    return () => sizes.disconnect();
  }, [path.length, currentNode]);
  if (isEmpty) return null;

  const passed = ({ node, answer, status }) => html`
    <li title=${answer}>
      <strong>${node}</strong>${answer && html`<span dir="auto">${answer}</span>`}
      ${status && html`<${Badge} status=${status} />`}
    </li>
  `;
  return html`
    <ol class="path" aria-label="Path through the tree" tabindex="0" ref=${list}>
      ${path.map(passed)}${currentNode && html`<li aria-current="step"><strong>${currentNode}</strong></li>`}
    </ol>
  `;
}
