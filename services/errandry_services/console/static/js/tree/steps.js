// A tree's nodes in words, with what a conversation did at each.

import { html } from "../../vendor/preact.js";
import { Badge, Pairs } from "../ui/notices.js";

const KINDS = {
  prompt: "Prompt",
  choice: "Choice",
  draft: "Draft",
  message: "Message",
  question: "Question",
  review: "Review",
  tool: "Tool",
  set: "Value",
  each: "For each",
};

/** A Map from each node's name to the node, with its `kind` in words, its `exits` and its `visits`. */
export function stepsOf(tree, path, currentNode) {
  const exits = Map.groupBy(tree.edges, (edge) => edge.source);
  const visits = Map.groupBy(path.map((step, index) => ({ ...step, number: index + 1 })), (step) => step.node);
  const step = (node) => ({
    ...node,
    kind: KINDS[node.type] ?? node.type,
    exits: exits.get(node.name) ?? [],
    visits: visits.get(node.name) ?? [],
    isStart: node.name === tree.start,
    isCurrent: node.name === currentNode,
  });
  return new Map(tree.nodes.map((node) => [node.name, step(node)]));
}

const exitWords = ({ target, label }) => (label ? `${target} (${label})` : target);

function visitWords(visits) {
  if (visits.length > 1) return `Passed ${visits.length} times, last as step ${visits.at(-1).number}`;
  return visits.length ? `Passed as step ${visits[0].number}` : "";
}

/** What only a node's looks and lines show, for a screen reader. */
export function spoken({ exits, visits, isStart, isCurrent }) {
  const next = exits.length ? `Leads to ${exits.map(exitWords).join(", ")}` : "End";
  return [isStart && "Start", visitWords(visits), isCurrent && "Now here", next].filter(Boolean).join(". ");
}

export function StepDetails({ step: { name, kind, text, exits, visits, isCurrent } }) {
  const last = visits.at(-1);
  const pairs = [
    [kind, text],
    ["Answer", last?.answer],
    ["Outcome", last?.status],
    ["Leads to", exits.map(exitWords).join("\n") || "The end"],
  ];
  return html`
    <div class="tree-details">
      <div class="row">
        <strong>${name}</strong>
        ${last && html`<${Badge}>${visitWords(visits)}<//>`}
        ${isCurrent && html`<${Badge} tone="busy">Now here<//>`}
      </div>
      <${Pairs} pairs=${pairs} />
    </div>
  `;
}
