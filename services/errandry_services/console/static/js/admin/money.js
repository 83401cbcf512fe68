// Costs. They stay the decimal strings that the API gives, since floating point would round their sums.

export const decimals = (cost) => cost.split(".")[1]?.length ?? 0;

export function add(first, second) {
  const scale = Math.max(decimals(first), decimals(second), 1);
  const units = (cost) => BigInt(cost.replace(".", "") + "0".repeat(scale - decimals(cost)));
  const digits = String(units(first) + units(second)).padStart(scale + 1, "0");
  return `${digits.slice(0, -scale)}.${digits.slice(-scale)}`.replace(/\.?0*$/, "");
}

/** With every digit, and at least `places` after the point. */
export function amount(cost, places = 2) {
  const digits = Math.min(Math.max(places, decimals(cost)), 100);
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat(undefined, options).format(cost);
}
