// Sums of the rows of GET /v1/usage.

import { add } from "./money.js";

/** `costs` has one sum for each currency. `unpriced` counts the tokens that none of them covers. */
export function total(rows) {
  const sum = { calls: 0, input: 0, output: 0, unpriced: 0, costs: {} };
  for (const { calls, input_tokens: input, output_tokens: output, cost, currency } of rows) {
    sum.calls += calls;
    sum.input += input;
    sum.output += output;
    if (cost === null) sum.unpriced += input + output;
    else sum.costs[currency] = add(sum.costs[currency] ?? "0", cost);
  }
  return sum;
}

/** One `{values, rows}` for each combination of the `fields`' values, in the order of those values. */
export function groups(rows, fields) {
  const found = new Map();
  for (const row of rows) {
    const values = fields.map((field) => row[field]);
    const key = values.join("\0");
    if (!found.has(key)) found.set(key, { values, rows: [] });
    found.get(key).rows.push(row);
  }
  return [...found.keys()].sort().map((key) => found.get(key));
}
