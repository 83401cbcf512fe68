// The fields of a task's form, and how a filled form is shown in the chat.

import { el, fill } from "../dom.js";
import { asText } from "../json.js";
import { facts, field, select, textArea } from "../widgets.js";

/** `read()` gives a promise of the field's value, as the API takes it. `typed` is a text or a choice to begin with. */
export function inputField({ name, type, label, placeholder, options, required }, typed = "") {
  if (type === "image" || type === "multiple_images") return imageField(name, label, required, type !== "image");
  const control =
    type === "drop_down_list"
      ? select([{ value: "", label: placeholder || "Choose…" }, ...options], typed, { required })
      : textArea(typed, { placeholder, required, rows: 2 });
  return {
    name,
    node: field(label, control, required && "Required"),
    read: async () => control.value,
    typed: () => control.value,
  };
}

function imageField(name, label, required, multiple) {
  const control = el("input", { type: "file", accept: "image/*", multiple, required });
  const previews = el("div.row");
  const urls = () => Promise.all([...control.files].map(dataUrl));
  // A file that cannot be read is reported when the form is sent.
  control.addEventListener("change", async () => fill(previews, (await urls().catch(() => [])).map(shownValue)));
  const node = el("div.stack", field(label, control, required && "Required"), previews);
  return { name, node, read: async () => (multiple ? await urls() : (await urls())[0]) };
}

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    if (!file.type.startsWith("image/")) throw new Error(`${file.name} is not an image. Choose another file.`);
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

export function filledForm(inputs, form = []) {
  const names = new Set([...form.map(({ name }) => name), ...Object.keys(inputs)]);
  const pair = (name) => {
    const { label = name, options = [] } = form.find((entry) => entry.name === name) ?? {};
    return [label, options.find(({ value }) => value === inputs[name])?.label ?? [inputs[name]].flat().map(shownValue)];
  };
  return facts([...names].filter((name) => Object.hasOwn(inputs, name)).map(pair));
}

/** An image elsewhere is shown by its address: loading it would tell its host who is looking. */
function shownValue(value) {
  const embedded = typeof value === "string" && value.startsWith("data:image/");
  return embedded ? el("img.thumbnail", { src: value, alt: "Attached image" }) : el("div", asText(value));
}
