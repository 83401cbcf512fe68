// The gateway's refusal of edited arguments, in words for people. Its own are those of a JSON Schema validator.

const FORMATS = {
  date: "a date such as 2030-01-31",
  time: "a time such as 14:30:00Z",
  "date-time": "a date and time such as 2030-01-31T14:30:00Z",
  email: "an e-mail address",
  uri: "an address that begins with https://",
};

const LIMITS = {
  exclusiveMinimum: (bound) => `more than ${bound}`,
  exclusiveMaximum: (bound) => `less than ${bound}`,
  multipleOf: (step) => `a multiple of ${step}`,
  minLength: (count) => `at least ${count} characters`,
  maxLength: (count) => `at most ${count} characters`,
  minItems: (count) => `at least ${count} lines`,
  maxItems: (count) => `at most ${count} lines`,
  format: (name) => FORMATS[name],
  pattern: (_, { shown }) => (shown ? `a value of the same form as ${shown}` : "a value of a fixed form"),
};

/** Names the field and what it takes, if the refusal is about one of `fields`. */
export function inWords(error, fields) {
  if (error?.code !== "invalid_arguments") return error;
  const place = error.document.detail.split(": ")[1];
  const field = fields.find(({ id }) => `${place}.`.startsWith(`${JSON.parse(id).join(".")}.`));
  if (!field) return error;
  const limits = Object.entries(LIMITS).map(([name, say]) => name in field.schema && say(field.schema[name], field));
  const wanted = limits.filter(Boolean).join(", ");
  const cure = wanted ? `It takes ${wanted}.` : "Change it, or deny the call.";
  return `Not approved yet. The tool does not accept this value for ${field.label}. ${cure}`;
}
