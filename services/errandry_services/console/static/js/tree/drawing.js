// The SVG of a tree. One node is in the tab order, and the arrow keys lead to the others.

import { html, useId, useMemo } from "../../vendor/preact.js";
import { fitted, NODE } from "./layout.js";
import { spoken } from "./steps.js";

const PADDING = 10;

/** Straight at its ends, and rounded at the points between. */
function curve(points) {
  const at = ({ x, y }) => `${x} ${y}`;
  const middle = (a, b) => at({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
  const bends = points.slice(1, -1).map((point, index) => {
    return `L${middle(points[index], point)} Q${at(point)} ${middle(point, points[index + 2])}`;
  });
  return `M${at(points[0])} ${bends.join(" ")} L${at(points.at(-1))}`;
}

/** `nodes` are in reading order. */
function neighbour(nodes, from, key) {
  const nearestInRow = (row) =>
    nodes.filter(({ y }) => y === row?.y).sort((a, b) => Math.abs(a.x - from.x) - Math.abs(b.x - from.x))[0];
  return {
    ArrowRight: nodes[nodes.indexOf(from) + 1] ?? from,
    ArrowLeft: nodes[nodes.indexOf(from) - 1] ?? from,
    ArrowDown: nearestInRow(nodes.find(({ y }) => y > from.y)) ?? from,
    ArrowUp: nearestInRow(nodes.findLast(({ y }) => y < from.y)) ?? from,
    Home: nodes[0],
    End: nodes.at(-1),
  }[key];
}

function Node({ step, x, y, isChosen, isTabStop, ...handlers }) {
  const { name, kind, text, visits, isStart, isCurrent } = step;
  const room = NODE.width - 2 * PADDING;
  const lines = useMemo(
    () => [fitted(name, room, "600 14px").text, fitted(text ? `${kind}: ${text}` : kind, room, "12px").text],
    [name, kind, text],
  );
  const tag = isCurrent ? "Now" : visits.length ? `✓ ${visits.at(-1).number}` : isStart && "Start";
  return html`
    <g class="tree-node ${visits.length ? "passed" : ""} ${isChosen ? "chosen" : ""}" role="button"
      transform="translate(${x - NODE.width / 2} ${y - NODE.height / 2})" tabindex=${isTabStop ? 0 : -1}
      aria-description=${spoken(step)} aria-current=${isCurrent ? "step" : undefined} ...${handlers}>
      <rect class="ring" x="-4" y="-4" width=${NODE.width + 8} height=${NODE.height + 8} rx="12" />
      <rect class="box" width=${NODE.width} height=${NODE.height} rx="8" />
      <text class="name" x=${NODE.width / 2} y="23">${lines[0]}</text>
      <text x=${NODE.width / 2} y="41">${lines[1]}</text>
      ${tag && html`
        <g class="tag"><rect x="6" y="-10" width="46" height="18" rx="9" /><text x="29" y="3">${tag}</text></g>
      `}
    </g>
  `;
}

/** `trail` has the names of the nodes that a conversation has come to, in order. */
export function Drawing({ layout, steps, trail, scale, chosen, onChoose, onPick }) {
  const id = useId();
  const { nodes } = layout;
  const tabStop = [chosen, trail.at(-1), nodes[0].name].find((name) => steps.has(name));
  const taken = new Set(trail.slice(1).map((name, index) => `${trail[index]} ${name}`));
  const kindOf = ({ source, target }) => (taken.has(`${source} ${target}`) ? "taken" : "open");
  const edges = layout.edges.map((edge) => ({ ...edge, kind: kindOf(edge) }));

  function pick(name) {
    onChoose(name);
    onPick?.(name);
  }
  function press(event, node) {
    const next = neighbour(nodes, node, event.key);
    if (event.altKey || event.metaKey || !(next || ["Enter", " "].includes(event.key))) return;
    event.preventDefault();
    if (next) event.currentTarget.parentNode.children[nodes.indexOf(next)].focus();
    else pick(node.name);
  }

  const arrow = (kind) => html`
    <marker id="${id}-${kind}" class=${kind} viewBox="0 0 10 10" refX="9" refY="5" markerWidth="10" markerHeight="10"
      markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0 L10 5 L0 10 z" /></marker>
  `;
  const line = ({ points, kind }) =>
    html`<path class="tree-edge ${kind}" d=${curve(points)} marker-end="url(#${id}-${kind})" />`;
  const label = ({ label, shown, x, y, width, height, kind }) => html`
    <g class="tree-label ${kind}">
      <title>${label}</title>
      <rect x=${x - width / 2} y=${y - height / 2} width=${width} height=${height} rx="5" />
      <text x=${x} y=${y + 4}>${shown.text}</text>
    </g>
  `;
  const box = (node) => html`
    <${Node} key=${node.name} step=${steps.get(node.name)} x=${node.x} y=${node.y} isChosen=${node.name === chosen}
      isTabStop=${node.name === tabStop} onFocus=${() => onChoose(node.name)} onClick=${() => pick(node.name)}
      onKeyDown=${(event) => press(event, node)} />
  `;
  return html`
    <svg viewBox="0 0 ${layout.width} ${layout.height}" width=${layout.width * scale} height=${layout.height * scale}
      role="group" aria-label="The tree's nodes. The arrow keys move between them.">
      <g aria-hidden="true">
        <defs>${["open", "taken"].map(arrow)}</defs>
        ${edges.map(line)}${edges.filter((edge) => edge.label).map(label)}
      </g>
      <g>${nodes.map(box)}</g>
    </svg>
  `;
}
