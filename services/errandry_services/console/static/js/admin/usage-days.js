// Days in UTC, as usage is counted, written as 2027-01-31.

const DAY_MS = 86_400_000;
const MOST_DAYS = 3660;

const format = (options) => {
  const formatter = new Intl.DateTimeFormat(undefined, { ...options, timeZone: "UTC" });
  return (day) => formatter.format(new Date(day));
};
export const dayName = format({ dateStyle: "medium" });
export const shortDayName = format({ day: "numeric", month: "short" });
export const monthName = format({ month: "short", year: "numeric" });

export const shifted = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
export const today = () => new Date().toISOString().slice(0, 10);
export const isDay = (text) =>
  /^[1-9]\d{3}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && shifted(text, 0) === text;

const length = (since, until) => (Date.parse(until) - Date.parse(since)) / DAY_MS + 1;
export const daysOf = (since, until) =>
  Array.from({ length: length(since, until) }, (_, place) => shifted(since, place));

/** Why the range cannot be shown, or undefined. */
export function rangeFault(since, until) {
  if (!isDay(since) || !isDay(until)) return "Choose a first and a last day.";
  if (since > until) return "The first day comes after the last. Choose another.";
  if (length(since, until) > MOST_DAYS) return "Choose ten years or less.";
}

export function usualRanges() {
  const firstOf = (day) => `${day.slice(0, 8)}01`;
  const [until, lastMonth] = [today(), shifted(firstOf(today()), -1)];
  return [
    { label: "Last 7 days", since: shifted(until, -6), until },
    { label: "Last 30 days", since: shifted(until, -29), until },
    { label: "This month", since: firstOf(until), until },
    { label: "Last month", since: firstOf(lastMonth), until: lastMonth },
  ];
}
