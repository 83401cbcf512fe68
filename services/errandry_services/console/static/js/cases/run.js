// The latest run of a task's cases, kept up to date, and its summary.

import { html, useRef, useState } from "../../vendor/preact.js";
import { all, get, path } from "../api/requests.js";
import { Moment } from "../ui/format.js";
import { useLoad } from "../ui/loading.js";
import { explain } from "./words.js";

const RUNNING_MS = 1000;
const RESTING_MS = 15_000;

/**
 * As useLoad, for `{cases, run, results}`. Someone else's cases and runs show up too. The run's results come first, and
 * then those of earlier runs on the same version, so that running one case does not hide the others'.
 */
export function useCases(name) {
  const [every, setEvery] = useState(RESTING_MS);
  const ended = useRef(new Map()).current;
  async function resultsOf({ id, ended_at }) {
    const results = ended.get(id) ?? (await all(path`case-runs/${id}/results`));
    if (ended_at) ended.set(id, results);
    return results;
  }
  async function loadRun() {
    const runs = await all(path`tasks/${name}/case-runs`);
    const [run] = runs;
    setEvery(run?.status === "running" ? RUNNING_MS : RESTING_MS);
    const alike = runs.filter((one) => one.task_version === run.task_version);
    return { run, results: (await Promise.all(alike.map(resultsOf))).flat() };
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
