// The texts that a new task can begin with.

import { edited, setValue } from "./edits.js";

export const STARTERS = {
  blank: {
    label: "A blank task",
    text: `name_for_system: ""
definition_for_system: ""
final_instruction: ""
`,
  },
  tree: {
    label: "A small decision tree",
    text: `name_for_system: ""
definition_for_system: The user writes about an order
greeting: How can I help with your order?
tree:
  start: wants_refund
  # Each node is one step. {order} stands for the answer of the node named order.
  nodes:
    wants_refund:
      type: choice
      prompt: Does the customer want money back?
      about: "{message}"
      choices: ["yes", "no"]
    order:
      type: question
      text: What is the order number?
    request:
      type: draft
      title: Refund for {order}
      prompt: Write a refund request for order {order}.
    help:
      prompt: Answer the customer in two sentences.
  # An answer takes the first edge whose condition holds, or else the one with no condition.
  edges:
    - {from: wants_refund, equals: "yes", to: order}
    - {from: wants_refund, to: help}
    - {from: order, to: request}
`,
  },
};

/** A name for programs, made from a title. */
export const nameFor = (title) =>
  title
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu)
    ?.join("_") ?? "";

export const named = (text, name, title) =>
  edited(text, (doc) => {
    setValue(doc, ["name_for_system"], name);
    setValue(doc, ["task_displayed_data", 0, "name_for_user"], title);
    // With neither this nor an instruction, the text would count as a base.
    if (text === STARTERS.blank.text) setValue(doc, ["definition_for_system"], `The user wants this: ${title}`);
  });
