// The tree that a conversation follows, if it has one.

import { html } from "../../vendor/preact.js";
import { TreeGraph } from "./graph.js";

export function ConversationTree({ conversation: { tree, path, currentNode } }) {
  return tree?.nodes.length ? html`<${TreeGraph} tree=${tree} path=${path} currentNode=${currentNode} />` : null;
}
