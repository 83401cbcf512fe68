// Usage over time, as stacked bars.

import { BarController, BarElement, CategoryScale, Chart, Legend, LinearScale, Tooltip } from "../../vendor/chart.js";
import { html, useEffect, useRef } from "../../vendor/preact.js";
import { amount } from "./money.js";
import { daysOf, monthName, shortDayName } from "./usage-days.js";
import { groups, total } from "./usage-sums.js";

Chart.register(BarController, BarElement, CategoryScale, Legend, LinearScale, Tooltip);

const COLOURS = 6; // As many as admin.css has.
const MOST_DAY_BARS = 93;
const LONGEST_NAME = 40;

/** What the bars can show. `of` gives a sum's value, and `text` writes that value exactly. */
export function measures({ costs }) {
  const count = (value, label, of) => ({ value, label, of, text: (number) => number.toLocaleString() });
  const cost = (currency) => ({
    value: currency,
    label: `Cost in ${currency}`,
    of: (sum) => sum.costs[currency] ?? "0",
    text: (value) => `${amount(value)} ${currency}`,
    currency,
  });
  return [
    ...Object.keys(costs).sort().map(cost),
    count("tokens", "Tokens", ({ input, output }) => input + output),
    count("calls", "Calls", ({ calls }) => calls),
  ];
}

const shortened = (name) =>
  name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME / 2)}…${name.slice(-LONGEST_NAME / 2)}` : name;

/** The largest groups, and then all the others as one. */
function seriesOf(rows, fields, measure) {
  const found = groups(rows, fields)
    .map(({ values, rows }) => ({
      label: shortened(values.join(" · ") || measure.label),
      rows,
      size: Number(measure.of(total(rows))),
    }))
    .filter(({ size }) => size > 0)
    .sort((first, second) => second.size - first.size);
  const others = found.splice(COLOURS);
  const rest = { label: `${others.length} more`, rows: others.flatMap((one) => one.rows) };
  return others.length ? [...found, others.length > 1 ? rest : others[0]] : found;
}

function draw(canvas, { rows, fields, measure, since, until }) {
  // A canvas knows no CSS variables, so the browser works each one out.
  function colour(name) {
    canvas.style.color = `var(--${name})`;
    return getComputedStyle(canvas).color;
  }
  const days = daysOf(since, until);
  const isMonthly = days.length > MOST_DAY_BARS;
  const barOf = (day) => (isMonthly ? day.slice(0, 7) : day);
  const bars = [...new Set(days.map(barOf))];
  const datasets = seriesOf(rows, fields, measure).map(({ label, rows }, place) => {
    const byBar = Map.groupBy(rows, ({ day }) => barOf(day));
    const exact = bars.map((bar) => measure.of(total(byBar.get(bar) ?? [])));
    return {
      label,
      data: exact.map(Number),
      exact,
      backgroundColor: colour(place < COLOURS ? `usage-${place + 1}` : "edge"),
      maxBarThickness: 48,
    };
  });
  const [ink, line] = [colour("muted"), colour("line")];
  const axis = { stacked: true, border: { color: line } };
  const precision = measure.currency ? undefined : 0;
  return new Chart(canvas, {
    type: "bar",
    data: { labels: bars.map(isMonthly ? monthName : shortDayName), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { ...axis, grid: { display: false }, ticks: { color: ink, maxRotation: 0, autoSkipPadding: 16 } },
        y: { ...axis, grid: { color: line }, ticks: { color: ink, maxTicksLimit: 6, precision } },
      },
      plugins: {
        legend: { display: fields.length > 0, position: "bottom", labels: { color: colour("ink"), boxWidth: 12 } },
        tooltip: {
          filter: ({ raw }) => raw > 0,
          callbacks: {
            label: ({ dataset, dataIndex }) => `${dataset.label}: ${measure.text(dataset.exact[dataIndex])}`,
          },
        },
      },
    },
  });
}

/** The bars are split by `fields`. */
export function UsageChart(shown) {
  const { rows, fields, measure, since, until } = shown;
  const canvas = useRef();
  useEffect(() => {
    let chart = draw(canvas.current, shown);
    function redraw() {
      chart.destroy();
      chart = draw(canvas.current, shown);
    }
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.addEventListener("change", redraw);
    return () => {
      scheme.removeEventListener("change", redraw);
      chart.destroy();
    };
  }, [rows, fields.join(), measure.value, since, until]);
  const label = `A chart of ${measure.label} over time. The table below has the figures.`;
  return html`<div class="usage-chart"><canvas ref=${canvas} role="img" aria-label=${label} /></div>`;
}
