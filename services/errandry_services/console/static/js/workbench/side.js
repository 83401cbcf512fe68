// The pane beside the editor: a trial, the tree, the cases and the versions.

import { html } from "../../vendor/preact.js";
import { Cases } from "../cases/cases.js";
import { useConversation } from "../conversation/state.js";
import { TreeGraph } from "../tree/graph.js";
import { setQuery } from "../ui/address.js";
import { Tabs } from "../ui/controls.js";
import { useKey } from "../ui/key.js";
import { Empty } from "../ui/notices.js";
import { Versions } from "../versions/versions.js";
import { Trial } from "./trial.js";
import { replaceTrial, useTrial } from "./trials.js";

const TABS = [
  { value: "try", label: "Try" },
  { value: "tree", label: "Tree" },
  { value: "cases", label: "Cases" },
  { value: "versions", label: "Versions" },
];

const Following = ({ id, children }) => children(useConversation(id));

export function Side({ task, check, query, onNode }) {
  const id = useTrial(task.name);
  const mayTry = useKey().scopes.includes("use");
  const tab = TABS.some(({ value }) => value === query.tab) ? query.tab : "try";
  const onTrial = (next) => replaceTrial(task.name, next);

  const panels = {
    try: (conversation) =>
      mayTry
        ? html`<${Trial} task=${task} check=${check} conversation=${conversation} onTrial=${onTrial} />`
        : html`<${Empty} title="Your key cannot try tasks">You can edit and publish. Trying needs a key that also has
          the scope <code>use</code>, which your admin can give you.<//>`,
    tree: (conversation) => html`<${Tree} check=${check} conversation=${conversation} onNode=${onNode} />`,
    cases: () => html`
      <div class="bench-scroll">
        <${Cases} name=${task.name} text=${task.text} version=${check.answer && (check.answer.task?.version ?? null)}
          isPublished=${Boolean(task.published)} />
      </div>
    `,
    versions: () => html`
      <div class="bench-scroll">
        <${Versions} name=${task.name} current=${task.published} text=${task.text} onRolledBack=${task.load.reload}
          onUse=${task.edit} />
      </div>
    `,
  };
  return html`
    <section class="bench-pane bench-side" aria-label="Try and review">
      <${Tabs} label="Try and review" tabs=${TABS} value=${tab} onValue=${(value) => setQuery({ tab: value })}>
        ${id ? html`<${Following} key=${id} id=${id}>${panels[tab]}<//>` : panels[tab]()}
      <//>
    </section>
  `;
}

function Tree({ check: { last, valid }, conversation, onNode }) {
  if (!last) return html`<p class="bench-scroll loading muted">Loading…</p>`;
  if (!valid)
    return html`<${Empty} title="Mend the errors first">If this task has a decision tree, it is then drawn here.<//>`;
  if (!valid.tree)
    return html`<${Empty} title="This task has no decision tree">A tree leads a conversation through fixed steps. To see
      one, begin a new task with “A small decision tree”.<//>`;
  return html`
    <div class="bench-scroll stack">
      ${last !== valid && html`<p class="warning">This is the tree from before the text had errors.</p>`}
      <small>Choose a node to go to it in the YAML.${conversation && " The trial's path is marked."}</small>
      <${TreeGraph} tree=${valid.tree} path=${conversation?.path} currentNode=${conversation?.currentNode}
        onPick=${onNode} />
    </div>
  `;
}
