// What the form shows. Each field has a `path` from what holds it, a `label`, and a `kind` that controls.js knows.
//   required       stays in the text when it is emptied, and a new item of a list begins with it
//   languages      may be written once for each language
//   options        a list, or the name of one that the server gives
//   spelling       another key for the same field
//   when(has, at)  whether to offer it while it is empty, by the keys and texts of its neighbours

import { startsWith } from "./document.js";

const field = (path, label, kind, more) => ({ path: [path].flat(), label, kind, ...more });
const options = (labels) => Object.entries(labels).map(([value, label]) => ({ value, label }));
const shown = (key) => ["task_displayed_data", 0, key];

const notAssistant = (has) => !has("tasks");
const writesFreely = (has) => !has("tasks") && !has("tree");
const isNumber = (_, at) => ["integer", "number"].includes(at("type"));

const FACT = [
  field("info_name", "Name", "text", { required: true, half: true }),
  field("type", "Type", "choice", {
    half: true,
    options: options({
      "": "Automatic",
      text: "Text",
      integer: "Whole number",
      number: "Number",
      boolean: "Yes or no",
      date: "Date",
      time: "Time",
    }),
  }),
  field("description", "Description", "text", { required: true, placeholder: "The name of the person to thank" }),
  field("question", "Question", "text", { languages: true, placeholder: "Left to the model" }),
  field("choices", "Choices", "lines", {
    placeholder: "Any value, or one choice on each line",
    when: (_, at) => at("type") !== "boolean",
  }),
  field("minimum", "At least", "number", { half: true, when: isNumber }),
  field("maximum", "At most", "number", { half: true, when: isNumber }),
  field("required", "Required", "flag", { usual: true }),
];

const TOOL = [
  field("tool_name", "Tool", "choice", { required: true, options: "tools" }),
  field("usage_description", "When to use it", "prose"),
];

const INPUT = [
  field("input_name", "Name", "text", { required: true, half: true }),
  field("type", "Type", "choice", {
    half: true,
    options: options({
      "": "Automatic",
      text_area: "Text",
      drop_down_list: "List to choose from",
      image: "Image",
      multiple_images: "Several images",
    }),
  }),
  field("description_for_user", "Label", "text"),
  field("description_for_system", "What it holds, for the model", "text"),
  field("placeholder", "Hint in the empty field", "text"),
  field("possible_values", "Choices", "lines", {
    placeholder: "One on each line",
    when: (_, at) => at("type") === "drop_down_list",
  }),
  field("required", "Required", "flag"),
];

const ACTION = [
  field("name", "Name", "text", { required: true, half: true }),
  field("label", "Label", "text", { languages: true, half: true }),
  field("instruction", "What it asks for", "prose", { languages: true }),
];

export const SECTIONS = {
  "What users see": [
    field(shown("name_for_user"), "Title", "text"),
    field(shown("definition_for_user"), "Description", "text"),
    field("greeting", "Greeting", "prose", { hint: "The assistant's opening words." }),
  ],
  "What the model is told": [
    field("definition_for_system", "What the user wants", "prose", {
      hint: "One sentence, such as “The user wants a thank-you note”.",
    }),
    field("final_instruction", "Instruction", "prose", {
      hint: "What to write once the facts are known. For an assistant, what to say when no task fits.",
    }),
    field("output_format_instruction_title", "What the draft's title holds", "text", { when: writesFreely }),
    field("output_format_instruction_draft", "What the draft's text holds", "text", { when: notAssistant }),
  ],
  Facts: [
    field("infos_to_extract", "Fact", "list", {
      fields: FACT,
      when: writesFreely,
      hint: "The assistant asks for those that are missing. Give them a type, and a trial shows them once found.",
    }),
  ],
  "Tools and knowledge": [
    field("tools", "Tool", "list", { fields: TOOL, spelling: "task_tool_associations", when: writesFreely }),
    field("knowledge", "Collections to search", "picks", { options: "collections", when: notAssistant }),
  ],
  "Choosing among tasks": [
    field("tasks", "Tasks of this assistant", "picks", {
      options: "tasks",
      hint: "With any of these, this is an assistant, which gives each message to the task that fits it.",
      when: (has) => !["tree", "tools", "infos_to_extract", "knowledge", "actions"].some(has),
    }),
    field("examples", "Examples", "lines", {
      hint: "What users say when they want this task, one on each line. For an assistant, what no task should take.",
    }),
  ],
  "Start form": [
    field(shown("json_input"), "Form field", "list", {
      fields: INPUT,
      spelling: "json_inputs",
      hint: "Lets a user give facts before the first message.",
    }),
  ],
  Buttons: [
    field("actions", "Button", "list", {
      fields: ACTION,
      when: notAssistant,
      hint: "Offered with a draft, beside the built-in ones.",
    }),
  ],
  More: [
    field("name_for_system", "Name that programs use", "text", { required: true, half: true }),
    field("icon", "Icon", "text", { half: true, placeholder: "An emoji" }),
    field("extends", "Takes its other fields from", "choice", { options: "bases" }),
    field("footer", "Footer", "prose", {
      languages: true,
      when: notAssistant,
      hint: "Fixed words at the end of every draft.",
    }),
    field("summarize", "Keep a summary of long conversations", "flag"),
  ],
};

export const FIELDS = Object.values(SECTIONS).flat();

/** A path in the form's words, such as "Fact 2, Name", as far as the form knows it. */
export function placeName(path, fields = FIELDS) {
  const found = fields.find((one) => startsWith(path, one.path));
  if (!found) return path.map((step) => (typeof step === "number" ? step + 1 : step)).join(" › ");
  const [index, ...rest] = path.slice(found.path.length);
  if (!found.fields) return found.label;
  if (index === undefined) return `${found.label}s`;
  return [`${found.label} ${index + 1}`, placeName(rest, found.fields)].filter(Boolean).join(" › ");
}
