// The pane in which the text is edited, as a form or as YAML, with its problems below.

import { html, useLayoutEffect, useRef, useState } from "../../vendor/preact.js";
import { setQuery } from "../ui/address.js";
import { Button, Tabs } from "../ui/controls.js";
import { Empty } from "../ui/notices.js";
import { Code } from "./code.js";
import { Problems } from "./diagnostics.js";
import { offsetOf } from "./document.js";
import { TaskForm } from "./form.js";

const VIEWS = [
  { value: "form", label: "Form" },
  { value: "yaml", label: "YAML" },
];

/** `doc` is null if the text cannot be read. `handle` gets `{showPath(path)}`. */
export function Editor({ task, doc, check, query, handle }) {
  const [pane, code, wanted] = [useRef(), useRef(), useRef()];
  const [canUndo, setCanUndo] = useState(false);
  const view = query.edit === "yaml" ? "yaml" : "form";

  // The editor can take the focus only once it is in sight.
  useLayoutEffect(() => {
    if (wanted.current === undefined || view !== "yaml" || query.pane) return;
    code.current.show(wanted.current);
    wanted.current = undefined;
  });
  function showInYaml(place) {
    wanted.current = place;
    setQuery({ edit: "yaml", pane: "" }, { replace: true });
  }
  const showPath = (path) => showInYaml(doc ? offsetOf(doc, path) : 0);
  handle.current = { showPath };

  function showDiagnostic(diagnostic) {
    const fields = [...pane.current.querySelectorAll("[data-path]:not(:has([data-path]))")];
    const field = fields.find(({ dataset }) => JSON.stringify(diagnostic.path).startsWith(dataset.path.slice(0, -1)));
    const control = field?.querySelector("input, select, textarea");
    if (!control) return showInYaml(diagnostic);
    control.focus();
    field.scrollIntoView({ block: "center" });
  }

  const form = () =>
    doc
      ? html`<${TaskForm} name=${task.name} doc=${doc} diagnostics=${check.answer?.diagnostics ?? []}
        onText=${task.edit} onYaml=${showPath} />`
      : html`
          <div class="bench-aside">
            <${Empty} title="The form cannot read this text">Mend the YAML, and the form comes back.<//>
            <${Button}
              onClick=${() => showInYaml(check.answer?.diagnostics.find((one) => one.line) ?? 0)}>Go to the YAML<//>
          </div>
        `;
  // CodeMirror stays while the form is shown, so that its history holds the form's changes too.
  return html`
    <section class="bench-pane bench-editor" aria-label="Editor" ref=${pane}>
      <${Button} kind="quiet" busy=${!canUndo} onClick=${() => code.current.undo()}>Undo<//>
      <${Tabs} label="Ways to edit" tabs=${VIEWS} value=${view}
        onValue=${(edit) => setQuery({ edit }, { replace: true })}>
        ${view === "form" && form()}
        <div class="bench-fill" hidden=${view !== "yaml"}>
          <${Code} text=${task.text} revision=${task.base?.revision} diagnostics=${check.answer?.diagnostics}
            onText=${task.edit} onHistory=${setCanUndo} handle=${code} />
        </div>
      <//>
      <${Problems} check=${check} onPick=${showDiagnostic} />
    </section>
  `;
}
