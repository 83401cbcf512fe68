// Usage and cost by tenant, task, model and day. All that is chosen here is in the address.

import { html, useMemo } from "../../vendor/preact.js";
import { all } from "../api/requests.js";
import { setQuery } from "../ui/address.js";
import { Button, Checkbox, Field } from "../ui/controls.js";
import { words } from "../ui/format.js";
import { useKey } from "../ui/key.js";
import { Loaded, useLoad } from "../ui/loading.js";
import { Alert, Empty, Heading } from "../ui/notices.js";
import { amount } from "./money.js";
import { measures, UsageChart } from "./usage-chart.js";
import { isDay, rangeFault, shifted, today, usualRanges } from "./usage-days.js";
import { total } from "./usage-sums.js";
import { UsageTable } from "./usage-table.js";

async function read(query) {
  const rows = await all("usage", query);
  // Pages go by position, so a row that is added meanwhile makes the next page repeat one.
  const keyOf = (row) => JSON.stringify([row.day, row.tenant, row.task, row.model, row.currency]);
  return [...new Map(rows.map((row) => [keyOf(row), row])).values()];
}

export function Page({ query }) {
  const { is_operator: isOperator, tenant } = useKey();
  const until = query.until ?? today();
  const since = query.since ?? shifted(isDay(until) ? until : today(), -29);
  const fault = rangeFault(since, until);
  const found = useLoad(async () => (fault ? [] : read({ since, until, tenant: isOperator && "*" })), [since, until]);

  const names = [...(isOperator ? ["tenant"] : []), "task", "model"];
  const chosen = ["day", ...names].filter((field) => query.by?.split(",").includes(field));
  const fields = chosen.length ? chosen : [names[0]];
  const rows = useMemo(
    () => found.data?.filter((row) => names.every((name) => !query[name] || row[name] === query[name])),
    [found.data, query.tenant, query.task, query.model],
  );
  const report = () => html`<${Report} ...${{ rows, fields, since, until }} show=${query.show} />`;
  const range = ({ label, ...days }) => html`<${Button} kind="chip" onClick=${() => setQuery(days)}>${label}<//>`;

  return html`
    <div class="page">
      <${Heading} title="Usage">
        <small>${isOperator ? "Every tenant" : html`Tenant <bdi>${tenant}</bdi>`}, by days in UTC</small>
        <${Button} onClick=${found.reload}>Refresh<//>
      <//>
      <section class="card stack" aria-label="What to show">
        <div class="row inline usage-filters">
          <${DayField} label="First day" name="since" value=${since} />
          <${DayField} label="Last day" name="until" value=${until} />
          ${names.map((name) => html`<${Filter} name=${name} value=${query[name] ?? ""} rows=${found.data} />`)}
        </div>
        <div class="row spread">
          <div class="row">${usualRanges().map(range)}</div>
          <${Grouping} offered=${["day", ...names]} fields=${fields} />
        </div>
      </section>
      ${fault ? html`<${Alert} error=${fault} />` : html`<${Loaded} from=${found}>${report}<//>`}
    </div>
  `;
}

/** A day that is half typed is empty, and changes nothing. */
const DayField = ({ label, name, value }) => html`
  <${Field} type="date" label=${label} value=${value} max="9999-12-31"
    onValue=${(day) => day && setQuery({ [name]: day }, { replace: true })} />
`;

function Filter({ name, value, rows }) {
  const seen = [...new Set([value, ...(rows ?? []).map((row) => row[name])])].filter(Boolean).sort();
  const options = [{ value: "", label: "All" }, ...seen.map((one) => ({ value: one, label: one }))];
  return html`
    <${Field} label=${words(name)} options=${options} value=${value} onValue=${(one) => setQuery({ [name]: one })} />
  `;
}

function Grouping({ offered, fields }) {
  // With none left, the table goes by day.
  const toggle = (field, isOn) =>
    setQuery({ by: (isOn ? [...fields, field] : fields.filter((one) => one !== field)).join() || "day" });
  const box = (field) => html`
    <${Checkbox} label=${words(field)} checked=${fields.includes(field)} onValue=${(isOn) => toggle(field, isOn)} />
  `;
  return html`
    <div class="row usage-grouping" role="group" aria-label="Group by">
      <strong>Group by</strong>${offered.map(box)}
    </div>
  `;
}

function Report({ rows, fields, since, until, show }) {
  const sum = useMemo(() => total(rows), [rows]);
  if (!rows.length) return html`<${Empty} title="No usage">No model was called on these days, with these filters.<//>`;
  const offered = measures(sum);
  const measure = offered.find(({ value }) => value === show) ?? offered[0];
  const costs = Object.keys(sum.costs).sort().map((currency) => [`Cost in ${currency}`, amount(sum.costs[currency])]);
  const tiles = [
    ...(costs.length ? costs : [["Cost", "Not known"]]),
    ["Calls", sum.calls.toLocaleString()],
    ["Tokens in", sum.input.toLocaleString()],
    ["Tokens out", sum.output.toLocaleString()],
  ];
  return html`
    <dl class="admin-tiles usage-totals">
      ${tiles.map(([name, value]) => html`<div class="card"><dt>${name}</dt><dd>${value}</dd></div>`)}
    </dl>
    ${sum.unpriced > 0 &&
    html`<p class="warning">
      ${sum.unpriced.toLocaleString()} tokens were used by a model that had no prices. What they cost is not known,
      and is in none of these costs.
    </p>`}
    <section class="card stack" aria-label="Chart">
      <${Field} class="usage-measure" label="Chart of" options=${offered} value=${measure.value}
        onValue=${(value) => setQuery({ show: value })} />
      <${UsageChart} rows=${rows} fields=${fields.filter((field) => field !== "day")}
        measure=${measure} since=${since} until=${until} />
    </section>
    <${UsageTable} rows=${rows} sum=${sum} fields=${fields} measure=${measure} />
  `;
}
