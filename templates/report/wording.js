// Numbers and times in words.

export const number = (value) => value.toLocaleString("en");
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const moment = (iso) => `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
export const dotted = (...parts) =>
  parts.filter(Boolean).flatMap((part, index) => (index > 0 ? [" · ", part] : [part]));

export function duration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const [whole, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
  return whole < 3600
    ? `${Math.floor(whole / 60)} min ${whole % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const hoursSince = (iso) => (Date.now() - Date.parse(iso)) / 3_600_000;

/** By the reader's clock. */
export function ago(iso) {
  const hours = hoursSince(iso);
  if (hours < 1) return hours < 1 / 60 ? "just now" : `${plural(Math.floor(hours * 60), "minute")} ago`;
  return `${hours < 48 ? plural(Math.floor(hours), "hour") : plural(Math.floor(hours / 24), "day")} ago`;
}

export function changes(counts) {
  const changed = ["inserted", "updated", "deleted", "inferred"].filter((key) => counts[key] > 0);
  return changed.map((key) => `${number(counts[key])} ${key}`).join(", ");
}
