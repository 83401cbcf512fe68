// The latest run of a task's cases, kept up to date, and its summary.

import { html, useState } from "../../vendor/preact.js";
import { all, get, path } from "../api/requests.js";
import { Moment } from "../ui/format.js";
import { useLoad } from "../ui/loading.js";
import { explain } from "./words.js";

const RUNNING_MS = 1000;
const RESTING_MS = 15_000;

/** As useLoad, for `{cases, run, results}`. Someone else's cases and runs show up too. */
export function useCases(name) {
  const [every, setEvery] = useState(RESTING_MS);
  async function loadRun() {
    const [run] = (await get(path`tasks/${name}/case-runs`, { limit: 1 })).items;
    setEvery(run?.status === "running" ? RUNNING_MS : RESTING_MS);
    return { run, results: run ? await all(path`case-runs/${run.id}/results`) : [] };
  }
  const cases = useLoad(() => get(path`tasks/${name}/cases`), [name], { every: RESTING_MS });
  const latest = useLoad(loadRun, [name], { every });
  return {
    data: cases.data && latest.data && { cases: cases.data, ...latest.data },
    error: cases.error ?? latest.error,
    reload: () => Promise.all([cases.reload(), latest.reload()]),
  };
}

function headline({ status, total, passed, failed }) {
  const done = passed + failed;
  if (status === "running") return `Running: ${done} of ${total} done${failed ? `, ${failed} failed` : ""}`;
  if (status === "completed") return `${passed} of ${total} passed`;
  return `Stopped after ${done} of ${total}${done ? `: ${passed} passed` : ""}`;
}

export function RunSummary({ run, version }) {
  const isRunning = run.status === "running";
  const tone = run.status !== "completed" ? "" : run.failed ? "bad" : "good";
  return html`
    <div class="case-run ${tone}">
      <strong role="status">${headline(run)}</strong>
      ${isRunning && html`<progress aria-label="Cases done" max=${run.total} value=${run.passed + run.failed} />`}
      <small>
        On ${run.published ? "the published task" : "the text in an editor"}, <${Moment} at=${run.created_at} />.
        ${version !== undefined && version !== run.task_version && html` <strong>Your text differs from that.</strong>`}
      </small>
      ${run.error && html`
        <p class="warning">${explain(run.error)}${isRunning && " The case will be tried again."}</p>
        <details><summary>Details for your admin</summary><small>${run.error.detail}</small></details>
      `}
    </div>
  `;
}
