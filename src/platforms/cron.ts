/** Reads the fields of a five-field cron expression. */

export interface CronField {
  min: number;
  max: number;
  /** Of the values, from `min` on. */
  names?: string[];
}

export const WEEKDAY_NAMES = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const MONTH_NAMES = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

export const MINUTE: CronField = { min: 0, max: 59 };
export const HOUR: CronField = { min: 0, max: 23 };
export const DAY: CronField = { min: 1, max: 31 };
export const MONTH: CronField = { min: 1, max: 12, names: MONTH_NAMES };
/** Both 0 and 7 are Sunday. */
export const WEEKDAY: CronField = { min: 0, max: 7, names: WEEKDAY_NAMES };

/** A field's values in order, or undefined if it is malformed. */
export function cronValues(text: string, field: CronField): number[] | undefined {
  const { min, max, names = [] } = field;
  const number = (word: string) => (names.includes(word) ? names.indexOf(word) + min : Number(word));
  const values = new Set<number>();
  for (const part of text.toUpperCase().split(",")) {
    const [whole, first, last, step] = /^(?:\*|(\d+|[A-Z]+)(?:-(\d+|[A-Z]+))?)(?:\/(\d+))?$/.exec(part) ?? [];
    const from = first ? number(first) : min;
    const written = last ? number(last) : first && !step ? from : max;
    const to = field === WEEKDAY && written === 0 && from > 0 ? 7 : written; // FRI-SUN
    const stride = Number(step ?? 1);
    if (!(whole && min <= from && from <= to && to <= max && stride > 0)) return undefined;
    for (let value = from; value <= to; value += stride) values.add(value);
  }
  return [...values].sort((a, b) => a - b);
}
