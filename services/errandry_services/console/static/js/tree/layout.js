// Where a tree's nodes and edges stand in its drawing.

import { useEffect, useState } from "../../vendor/preact.js";

export const NODE = { width: 168, height: 52 };
const LABEL = { width: 150, height: 20, font: "12px" };
const GIVE_UP_MS = 15_000;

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

/**
 * Gives `{width, height, nodes, edges}`, with the nodes in reading order; or `{failed: true}`; or at first undefined.
 * The last drawing stays until the next is ready. Of a node, it has only the name and the place.
 */
export function useLayout(tree) {
  const [drawing, setDrawing] = useState();
  const names = tree.nodes.map((node) => node.name);
  useEffect(() => {
    const edges = links(tree.edges);
    const worker = new Worker(new URL("layout-worker.js", import.meta.url), { type: "module" });
    const timer = setTimeout(() => end({ failed: true }), GIVE_UP_MS);
    function end(result) {
      clearTimeout(timer);
      worker.terminate();
      if (result) setDrawing(result);
    }
    worker.onerror = (event) => {
      event.preventDefault();
      end({ failed: true });
    };
    worker.onmessage = ({ data }) =>
      end({
        ...data,
        nodes: data.nodes.map(({ x, y }, index) => ({ name: names[index], x, y })).sort((a, b) => a.y - b.y || a.x - b.x),
        edges: data.edges.map((place, index) => ({ ...edges[index], ...place })),
      });
    worker.postMessage({
      nodes: names.map(() => ({ ...NODE })),
      edges: edges.map(({ source, target, label, shown }) => ({
        from: names.indexOf(source),
        to: names.indexOf(target),
        ...(label && { width: shown.width + 10, height: LABEL.height }),
      })),
    });
    return () => end();
  }, [JSON.stringify([names, tree.edges])]);
  return drawing;
}
