// One field of a task's form. Its value is kept as the API takes it: a text, or images as data URLs.

import { html } from "../../vendor/preact.js";
import { useAction } from "../ui/action.js";
import { Button, Field } from "../ui/controls.js";
import { useKept } from "../ui/kept.js";
import { Alert } from "../ui/notices.js";

export function FormInput({ field: { type, label, placeholder, options, required }, keptAs, onRemove }) {
  const [value, setValue] = useKept(keptAs, "");
  const common = { label, required, hint: required && "Required" };
  if (type === "image" || type === "multiple_images") {
    return html`<${Images} ...${{ ...common, value, onRemove }} multiple=${type !== "image"} onValue=${setValue} />`;
  }
  const kind =
    type === "drop_down_list"
      ? { options: [{ value: "", label: placeholder || "Choose…" }, ...options] }
      : { rows: 2, placeholder };
  return html`<${Field} ...${common} ...${kind} value=${value} onValue=${setValue} />`;
}

function Images({ value, onValue, onRemove, multiple, required, ...rest }) {
  const urls = value ? [value].flat() : [];
  const choose = useAction(async ({ currentTarget: input }) => {
    const files = [...input.files];
    input.value = ""; // The previews say what is chosen, also after a reload.
    const chosen = await Promise.all(files.map(dataUrl));
    if (chosen.length) onValue(multiple ? [...urls, ...chosen] : chosen[0]);
  });
  function remove(place) {
    onValue(urls.length > 1 ? urls.toSpliced(place, 1) : "");
    onRemove();
  }
  const preview = (url, place) => html`
    <img class="thumbnail" src=${url} alt="Chosen image ${place + 1}" />
    <${Button} kind="quiet" aria-label="Remove image ${place + 1}" onClick=${() => remove(place)}>Remove<//>
  `;
  return html`
    <${Field} ...${rest} class="image-input" type="file" accept="image/*" multiple=${multiple}
      required=${required && !urls.length} onChange=${choose.run} />
    <${Alert} error=${choose.error} />
    <div class="row">${urls.map(preview)}</div>
  `;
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
