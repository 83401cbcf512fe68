// A task's tree as a graph, with the path that a conversation took through it.

import { html, useLayoutEffect, useMemo, useRef, useState } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { Drawing } from "./drawing.js";
import { layOut } from "./layout.js";
import { StepDetails, stepsOf } from "./steps.js";

const SMALLEST_READABLE = 0.7;
const MANY_NODES = 15;
const ZOOM = { step: 1.25, least: 0.1, most: 2 };

/** `path` is a conversation's. `onPick` gets the name of a node that is clicked. */
export function TreeGraph({ tree, path = [], currentNode, onPick }) {
  const shape = JSON.stringify([tree.start, tree.nodes.map((node) => node.name), tree.edges]);
  const layout = useMemo(() => layOut(tree), [shape]);
  const steps = stepsOf(tree, path, currentNode);
  const trail = [...path.map((step) => step.node), currentNode].filter(Boolean);
  if (layout) return html`<${Graph} ...${{ layout, steps, trail, onPick }} start=${tree.start} />`;
  return html`
    <div class="tree-graph">
      <p class="muted">This tree has too many long lines to draw. These are its nodes.</p>
      ${[...steps.values()].map((step) => html`<${StepDetails} key=${step.name} step=${step} />`)}
    </div>
  `;
}

function Graph({ layout, steps, trail, start, onPick }) {
  const frame = useRef();
  const [room, setRoom] = useState(0);
  const [zoom, setZoom] = useState();
  const [chosen, setChosen] = useState();
  const fitting = Math.min(1, room / layout.width);
  const scale = zoom ?? Math.max(SMALLEST_READABLE, fitting);

  useLayoutEffect(() => {
    // The outer width, less a scroll bar's: the inner one would change again with the scale that it gives.
    const watcher = new ResizeObserver(() => setRoom(Math.max(0, frame.current?.offsetWidth - 18)));
    watcher.observe(frame.current);
    return () => watcher.disconnect();
  }, []);

  /** Scrolls the frame alone: `scrollIntoView` would also move the page under a person who is typing. */
  function centre(name) {
    const [node, box] = [layout.nodes.find((each) => each.name === name), frame.current];
    if (node) box.scrollTo(node.x * scale - box.clientWidth / 2, node.y * scale - box.clientHeight / 2);
  }
  const reached = trail.at(-1) ?? start;
  useLayoutEffect(() => centre(chosen ?? reached), [scale, room]);
  useLayoutEffect(() => centre(reached), [reached]);

  function goTo(name) {
    setChosen(name || undefined);
    centre(name);
  }
  const zoomBy = (factor) => setZoom(Math.min(ZOOM.most, Math.max(ZOOM.least, scale * factor)));
  const passed = [...steps.values()].filter((step) => step.visits.length).length;
  // Plain buttons, since here the second of two quick clicks is meant.
  return html`
    <div class="tree-graph">
      <div class="row spread">
        <small>${counted(steps.size, "node")}${passed > 0 && `, ${passed} passed (✓)`}</small>
        <div class="row tree-zoom">
          ${steps.size > MANY_NODES && html`
            <select aria-label="Go to a node" value=${steps.has(chosen) ? chosen : ""}
              onInput=${(event) => goTo(event.currentTarget.value)}>
              <option value="">Go to…</option>
              ${[...steps.keys()].map((name) => html`<option>${name}</option>`)}
            </select>
          `}
          <button type="button" aria-label="Zoom out" onClick=${() => zoomBy(1 / ZOOM.step)}>−</button>
          <button type="button" aria-label="Zoom in" onClick=${() => zoomBy(ZOOM.step)}>+</button>
          <${Button} onClick=${() => setZoom(fitting)}>Fit width<//>
        </div>
      </div>
      <div class="tree-frame" ref=${frame}>
        <${Drawing} ...${{ layout, steps, trail, scale, chosen, onPick }} onChoose=${setChosen} />
      </div>
      ${steps.has(chosen)
        ? html`<${StepDetails} step=${steps.get(chosen)} />`
        : !onPick && html`<small>Choose a node to read all of it.</small>`}
    </div>
  `;
}
