// Numbers as people type them: 86,40, $100 or 1 234.5.

const DECIMAL_POINT = new Intl.NumberFormat().formatToParts(0.5).find(({ type }) => type === "decimal").value;
const CURRENCY = /(?<!\d.*)\p{Sc} ?| ?\p{Sc}(?!.*\d)/u;
// Thousands may be set off by one mark throughout, which is not the decimal one. 1,234 matches as a decimal.
const WRITTEN = /^([-+]?)(\d*|[1-9]\d{0,2}([., '’])(?:\d{2,3}\3)*\d{3})(?:([.,])(\d+))?(e[-+]?\d+)?$/i;

/** The number in JSON's spelling, with all its digits. Throws if it is none, or could be either of two. */
export function plainNumber(text) {
  const bare = text.replace(/\s/g, " ").replace("−", "-").replace(CURRENCY, "").trim();
  const [, sign, whole, thousands, point, fraction, exponent] = WRITTEN.exec(bare) ?? [];
  if (!(whole || fraction) || (point && point === thousands)) throw new Error("Write a number, such as 86.40.");
  const digits = whole.replace(/\D/g, "").replace(/^0+/, "") || "0";
  // The card shows numbers with a point, so a point is in doubt only for those who would write a comma.
  const isInDoubt = /^[1-9]\d{0,2}$/.test(whole) && fraction?.length === 3 && (point === "," || DECIMAL_POINT !== ".");
  if (isInDoubt) {
    throw new Error(`This can be read in two ways. Write ${sign}${whole}${fraction} or ${sign}${whole}.${fraction}0.`);
  }
  return `${sign === "-" ? "-" : ""}${digits}${fraction ? `.${fraction}` : ""}${exponent ?? ""}`;
}
