// JSON that keeps numbers to the digit: whoever approves a call must see the id and the amount that will be sent.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

export function parse(text) {
  if (JSON.rawJSON) {
    return JSON.parse(text, (_, value, { source }) =>
      typeof value === "number" && isRounded(source) ? JSON.rawJSON(source) : value,
    );
  }
  const value = JSON.parse(text);
  for (const [, number] of text.matchAll(STRING_OR_NUMBER)) {
    if (number && isRounded(number)) throw new RangeError(`This browser would round ${number}. Use a newer one.`);
  }
  return value;
}

/** Whether a double prints with other digits than were written, or in a form that is not a whole number's. */
function isRounded(source) {
  const value = Number(source);
  const digits = (text) => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  return Math.abs(value) > Number.MAX_SAFE_INTEGER || digits(String(value)) !== digits(source);
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
