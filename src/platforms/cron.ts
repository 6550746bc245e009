/** Reads the fields of a five-field cron expression. */

export interface CronField {
  least: number;
  most: number;
  /** Of the values, from the least on. */
  names?: string[];
}

export const WEEKDAY_NAMES = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const MONTH_NAMES = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

export const MINUTE: CronField = { least: 0, most: 59 };
export const HOUR: CronField = { least: 0, most: 23 };
export const DAY: CronField = { least: 1, most: 31 };
export const MONTH: CronField = { least: 1, most: 12, names: MONTH_NAMES };
/** Both 0 and 7 are Sunday. */
export const WEEKDAY: CronField = { least: 0, most: 7, names: WEEKDAY_NAMES };

/** A field's values in order, or undefined if it is malformed. */
export function cronValues(text: string, field: CronField): number[] | undefined {
  const { least, most, names = [] } = field;
  const number = (word: string) => (names.includes(word) ? names.indexOf(word) + least : Number(word));
  const values = new Set<number>();
  for (const part of text.toUpperCase().split(",")) {
    const [whole, first, last, step] = /^(?:\*|(\d+|[A-Z]+)(?:-(\d+|[A-Z]+))?)(?:\/(\d+))?$/.exec(part) ?? [];
    const from = first ? number(first) : least;
    const written = last ? number(last) : first && !step ? from : most;
    const to = field === WEEKDAY && written === 0 && from > 0 ? 7 : written; // FRI-SUN
    const stride = Number(step ?? 1);
    if (!(whole && least <= from && from <= to && to <= most && stride > 0)) return undefined;
    for (let value = from; value <= to; value += stride) values.add(value);
  }
  return [...values].sort((a, b) => a - b);
}
