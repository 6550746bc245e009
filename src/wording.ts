/** Counts and lists in messages. */

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  // Loading the locale takes some 15 ms, and a small number does not need it.
  return `${count < 1000 ? count : count.toLocaleString("en")} ${count === 1 ? noun : nouns}`;
}

/** Such as `a, b and 3 more`. */
export function firstFew(names: string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

const TIME_UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** In its largest unit and the next, as in `1d 2h`. */
export function lengthOfTime(seconds: number): string {
  const counts = TIME_UNITS.map(([, size], at) => Math.floor((seconds % (TIME_UNITS[at - 1]?.[1] ?? Infinity)) / size));
  const first = counts.findIndex(Boolean);
  return TIME_UNITS.flatMap(([unit], at) => (counts[at] && at <= first + 1 ? counts[at] + unit : [])).join(" ") || "0s";
}
