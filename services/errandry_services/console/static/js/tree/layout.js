// Where a tree's nodes and edges stand in its drawing.

import { graphlib, layout } from "../../vendor/dagre.js";

export const NODE = { width: 168, height: 52 };
const LABEL = { width: 150, height: 20, font: "12px" };
const MOST = { lines: 600, rowsCrossed: 4000 }; // About a second's work.

const ruler = document.createElement("canvas").getContext("2d");

/** The text on one line, cut to `width` pixels in the `font`, which names no family. */
export function fitted(text, width, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  const letters = [...text.replace(/\s+/g, " ")].slice(0, 80);
  let shown = letters.join("");
  while (ruler.measureText(shown).width > width && letters.pop()) shown = `${letters.join("").trimEnd()}…`;
  return { text: shown, width: ruler.measureText(shown).width };
}

/** One line for each pair of nodes, since a path does not say which of two edges between them it took. */
function links(edges) {
  return [...Map.groupBy(edges, ({ source, target }) => `${source} ${target}`).values()].map((alike) => {
    const label = alike.map((edge) => edge.label).filter(Boolean).join(" / ");
    return { ...alike[0], label, shown: fitted(label, LABEL.width, LABEL.font) };
  });
}

/** About how many rows the lines cross in all, which is what a layout's time grows with. */
function rowsCrossed(start, edges) {
  const exits = Map.groupBy(edges, (edge) => edge.source);
  const targets = (name) => (exits.get(name) ?? []).map((edge) => edge.target);
  const [rows, order] = [new Map(), []];
  function visit(name) {
    if (rows.has(name)) return;
    rows.set(name, 0);
    targets(name).forEach(visit);
    order.unshift(name);
  }
  visit(start);
  for (const [place, name] of order.entries()) {
    const later = targets(name).filter((target) => order.indexOf(target) > place);
    for (const target of later) rows.set(target, Math.max(rows.get(target), rows.get(name) + 1));
  }
  return edges.reduce((sum, { source, target }) => sum + Math.abs(rows.get(target) - rows.get(source)), 0);
}

/** The library makes room for an edge from a node to itself, but its points miss the node. */
function looped(edge, { x, y }) {
  const [side, turn] = [x + NODE.width / 2, edge.x ?? x + NODE.width / 2 + 16];
  const corners = [[side, -20], [turn, -20], [turn, 20], [side, 20]];
  return { ...edge, points: corners.map(([x, down]) => ({ x, y: y + down })) };
}

/** Gives `{width, height, nodes, edges}`, with the nodes in reading order. Null if it would hold the page up. */
export function layOut(tree) {
  const edges = links(tree.edges);
  if (edges.length > MOST.lines || rowsCrossed(tree.start, edges) > MOST.rowsCrossed) return null;
  // The library keeps nodes in plain objects, and one may be named `constructor`.
  const id = (name) => `node ${name}`;
  const graph = new graphlib.Graph();
  graph.setGraph({ nodesep: 20, edgesep: 12, ranksep: 36, marginx: 16, marginy: 20 });
  for (const { name } of tree.nodes) graph.setNode(id(name), { name, ...NODE });
  // In reverse, which sets a node's exits from left to right as they were written.
  for (const edge of edges.toReversed()) {
    const room = edge.label && { width: edge.shown.width + 10, height: LABEL.height, labelpos: "c" };
    graph.setEdge(id(edge.source), id(edge.target), { ...edge, ...room });
  }
  layout(graph);
  const { width, height } = graph.graph();
  const nodes = graph.nodes().map((node) => graph.node(node));
  nodes.sort((a, b) => a.y - b.y || a.x - b.x);
  const placed = (ends) => (ends.v === ends.w ? looped(graph.edge(ends), graph.node(ends.v)) : graph.edge(ends));
  return { width, height, nodes, edges: graph.edges().map(placed) };
}
