// The nodes that a tree task has passed, each with its answer.

import { el, keyedChildren } from "../dom.js";
import { badge } from "../widgets.js";

export function pathTrail(conversation) {
  const node = el("ol.path", { "aria-label": "Path through the tree" });
  const showSteps = keyedChildren(node);

  const passed = ({ node: name, answer, status }) =>
    el(
      "li",
      { title: answer },
      el("strong", name),
      answer && el("span", { dir: "auto" }, answer),
      status && badge(status),
    );

  function update() {
    const { record, currentNode } = conversation;
    const steps = record.path.map((step, place) => ({ key: JSON.stringify([place, step]), build: () => passed(step) }));
    const current = { key: currentNode, build: () => el("li", { "aria-current": "step" }, el("strong", currentNode)) };
    showSteps(currentNode ? [...steps, current] : steps);
  }

  return { node, update };
}
