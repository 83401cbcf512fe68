// JSON that keeps large integers to the digit: whoever approves a call must see the id that will be sent.

export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context
      ? JSON.rawJSON(context.source)
      : value,
  );
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
