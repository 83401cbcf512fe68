// Usage as a table, with a column for each currency.

import { html, useMemo, useState } from "../../vendor/preact.js";
import { Button } from "../ui/controls.js";
import { words } from "../ui/format.js";
import { amount, decimals } from "./money.js";
import { dayName } from "./usage-days.js";
import { groups, total } from "./usage-sums.js";

const AT_ONCE = 100;

/** By day if that is among the fields, and otherwise the largest first. */
function linesOf(rows, fields, measure) {
  const lines = groups(rows, fields).map((group) => ({ ...group, sum: total(group.rows) }));
  if (fields.includes("day")) return lines;
  return lines.sort((first, second) => measure.of(second.sum) - measure.of(first.sum));
}

/** `sum` is the total of `rows`. */
export function UsageTable({ rows, sum, fields, measure }) {
  const [shown, setShown] = useState(AT_ONCE);
  const lines = useMemo(() => linesOf(rows, fields, measure), [rows, fields.join(), measure.value]);
  const costColumn = (currency) => {
    const places = lines.reduce((most, line) => Math.max(most, decimals(line.sum.costs[currency] ?? "")), 2);
    const cell = ({ costs, unpriced }) =>
      costs[currency] ? amount(costs[currency], places) : unpriced ? "Not known" : "–";
    return [`Cost in ${currency}`, cell];
  };
  const unpricedColumn = ["Tokens without a price", ({ unpriced }) => (unpriced ? unpriced.toLocaleString() : "–")];
  const columns = [
    ...Object.keys(sum.costs).sort().map(costColumn),
    ...(sum.unpriced ? [unpricedColumn] : []),
    ["Calls", ({ calls }) => calls.toLocaleString()],
    ["Tokens in", ({ input }) => input.toLocaleString()],
    ["Tokens out", ({ output }) => output.toLocaleString()],
  ];
  const numbers = (of) => columns.map(([, cell]) => html`<td class="number">${cell(of)}</td>`);
  const name = (value, place) =>
    fields[place] === "day"
      ? html`<td class="usage-day">${dayName(value)}</td>`
      : html`<td><span class="clipped" title=${value}>${value}</span></td>`;
  const row = (line) => html`<tr>${line.values.map(name)}${numbers(line.sum)}</tr>`;
  return html`
    <div class="card table usage-table" tabindex="0" role="group" aria-label="Usage">
      <table>
        <thead>
          <tr>
            ${fields.map((field) => html`<th scope="col">${words(field)}</th>`)}
            ${columns.map(([title]) => html`<th scope="col" class="number">${title}</th>`)}
          </tr>
        </thead>
        <tbody>${lines.slice(0, shown).map(row)}</tbody>
        <tfoot><tr><th scope="row" colspan=${fields.length}>Total</th>${numbers(sum)}</tr></tfoot>
      </table>
    </div>
    ${lines.length > shown &&
    html`
      <div class="row">
        <${Button} onClick=${() => setShown(shown + AT_ONCE)}>Show more<//>
        <small>${shown.toLocaleString()} of ${lines.length.toLocaleString()} rows. The total counts all of them.</small>
      </div>
    `}
  `;
}
