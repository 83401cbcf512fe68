// Places a graph's boxes and lines. It runs in a Web Worker, since a large tree takes seconds.

import { graphlib, layout } from "../../vendor/dagre.js";

self.onmessage = ({ data: { nodes, edges } }) => {
  const graph = new graphlib.Graph();
  graph.setGraph({ nodesep: 20, edgesep: 12, ranksep: 36, marginx: 16, marginy: 20 });
  // By number, since the library keeps nodes in plain objects, and one may be named `constructor`.
  nodes.forEach((size, index) => graph.setNode(`n${index}`, size));
  for (const { from, to, ...size } of edges) graph.setEdge(`n${from}`, `n${to}`, { ...size, labelpos: "c" });
  layout(graph);
  self.postMessage({
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: nodes.map((_, index) => graph.node(`n${index}`)),
    edges: edges.map(({ from, to }) => graph.edge(`n${from}`, `n${to}`)),
  });
};
