/** The narrowest type that holds every sampled value exactly. Where that is in doubt, text, which loses nothing. */

export interface TypeGuess {
  type: string;
  /** A Spark date pattern, where the values are not ISO 8601. */
  format?: string;
  /** For years of two digits that a run would not take as 20yy. */
  centuryFrom?: number;
  /** What a person should look at. */
  doubt?: string | undefined;
}

const MOST_DIGITS = 38;
const FIRST_DOUBTFUL_YEAR = 50;

/** Each pattern's groups are named y, m and d. */
const DATE_LAYOUTS: [string, RegExp][] = [
  ["yyyy-MM-dd", /^(?<y>\d{4})-(?<m>\d\d)-(?<d>\d\d)/],
  ["yyyy/M/d", /^(?<y>\d{4})\/(?<m>\d\d?)\/(?<d>\d\d?)/],
  ["d.M.yyyy", /^(?<d>\d\d?)\.(?<m>\d\d?)\.(?<y>\d{4})/],
  ["d/M/yyyy", /^(?<d>\d\d?)\/(?<m>\d\d?)\/(?<y>\d{4})/],
  ["M/d/yyyy", /^(?<m>\d\d?)\/(?<d>\d\d?)\/(?<y>\d{4})/],
  ["dd.MM.yy", /^(?<d>\d\d)\.(?<m>\d\d)\.(?<y>\d\d)/],
  ["yy.MM.dd", /^(?<y>\d\d)\.(?<m>\d\d)\.(?<d>\d\d)/],
  ["d/M/yy", /^(?<d>\d\d?)\/(?<m>\d\d?)\/(?<y>\d\d)/],
  ["M/d/yy", /^(?<m>\d\d?)\/(?<d>\d\d?)\/(?<y>\d\d)/],
  ["yy/MM/dd", /^(?<y>\d\d)\/(?<m>\d\d)\/(?<d>\d\d)/],
];
const ISO_TIME = /^[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?$/;
const TIME_LAYOUTS: [string, RegExp][] = [
  ["", /^$/],
  [" H:mm", /^ ([01]?\d|2[0-3]):[0-5]\d$/],
  [" H:mm:ss", /^ ([01]?\d|2[0-3]):[0-5]\d:[0-5]\d$/],
];

/** `values` holds no nulls. */
export function guessType(values: string[], decimalMark = "."): TypeGuess {
  if (values.length === 0) return { type: "string", doubt: "the sample has no value here" };
  if (values.every((value) => /^(true|false)$/i.test(value))) return { type: "boolean" };
  const shortened = shortenedCode(values);
  if (shortened) {
    const doubt = `${shortened} may be a code whose last digits a spreadsheet dropped; if it is an estimate, write double`;
    return { type: "string", doubt };
  }
  return guessNumber(values, decimalMark) ?? guessTime(values) ?? { type: "string", doubt: nearMiss(values) };
}

/** Among whole numbers, one of twelve digits or more that is written as a spreadsheet shows it. */
function shortenedCode(values: string[]): string | undefined {
  const others = values.filter((value) => !/^\d+$/.test(value));
  const isShortened = (value: string) => /^[1-9]([.,]\d{1,5})?e\+(1[1-9]|[2-9]\d)$/i.test(value);
  return others.every(isShortened) ? others[0] : undefined;
}

function guessNumber(values: string[], mark: string): TypeGuess | undefined {
  const number = new RegExp(`^([+-]?)(\\d*)(?:[${mark}](\\d+))?$`);
  let [whole, scale] = [0, 0];
  let identifier = false;
  for (const value of values) {
    const [, sign, digits = "", fraction = ""] = number.exec(value) ?? [];
    if (digits + fraction === "") return guessDouble(values);
    identifier ||= /^0\d/.test(digits) || (sign === "+" && fraction === "");
    [whole, scale] = [Math.max(whole, digits.length), Math.max(scale, fraction.length)];
  }
  if (identifier) return { type: "string", doubt: "text, as a number would lose its leading zeros or plus" };
  if (scale === 0 && values.every((value) => value.length < 19 || BigInt.asIntN(64, BigInt(value)) === BigInt(value)))
    return { type: "bigint" };
  if (scale === 0 || whole + scale > MOST_DIGITS) return { type: "string", doubt: "too many digits for a number" };
  const precision = whole + scale <= 14 ? 18 : MOST_DIGITS;
  const grouped = scale === 3 && values.every((value) => /^-?([1-9]\d{0,2}[.,]\d{3}|\d{1,3})$/.test(value));
  const doubt = grouped ? `"${mark}" is taken as the decimal mark, but it may separate thousands` : undefined;
  return { type: `decimal(${precision},${scale})`, doubt };
}

/** Only beside a decimal point does an exponent mean a number: 12E4 alone is more often a code. */
function guessDouble(values: string[]): TypeGuess | undefined {
  const fits = (value: string) => /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(value) && Number.isFinite(Number(value));
  return values.every(fits) && values.some((value) => value.includes("."))
    ? { type: "double", doubt: "written with exponents; a double keeps about 15 digits" }
    : undefined;
}

function guessTime(values: string[]): TypeGuess | undefined {
  const guesses = DATE_LAYOUTS.flatMap(([layout, pattern], index): TypeGuess[] => {
    const days = values.map((value) => pattern.exec(value)?.groups);
    if (!days.every(isRealDay)) return [];
    const times = values.map((value) => value.replace(pattern, ""));
    const time = TIME_LAYOUTS.find(([, shape]) => times.every((text) => shape.test(text)))?.[0];
    if (index === 0 && time === "") return [{ type: "date" }];
    if (index === 0 && times.every((text) => ISO_TIME.test(text))) return [{ type: "timestamp" }];
    if (time === undefined) return [];
    const century = layout.includes("yyyy") ? {} : guessCentury(days.map((day) => Number(day?.y)));
    return [{ type: time ? "timestamp" : "date", format: layout + time, ...century }];
  });
  const [first, second] = guesses;
  if (!first || !second) return first;
  const formats = guesses.map(({ format }) => format).join(" or ");
  const question = /\byy[/.]/.test(formats) ? "which part is the year?" : "day or month first?";
  const century = guesses.some(({ centuryFrom }) => centuryFrom) ? ", and century_from" : "";
  return { type: "string", doubt: `${question} Write type: ${first.type} with format: ${formats}${century}` };
}

function guessCentury(years: number[]): Omit<TypeGuess, "type"> {
  if (years.every((year) => year < FIRST_DOUBTFUL_YEAR))
    return { doubt: "years are taken as 2000 to 2049; for others, set century_from to the earliest" };
  const centuryFrom = 1900 + FIRST_DOUBTFUL_YEAR;
  return { centuryFrom, doubt: `years are taken as ${centuryFrom} to ${centuryFrom + 99}; is that the earliest?` };
}

function isRealDay(parts: Record<string, string> | undefined): boolean {
  const [year, month, day] = [Number(parts?.y?.padStart(4, "20")), Number(parts?.m), Number(parts?.d)];
  const date = new Date(Date.UTC(year, month - 1, day));
  return year > 0 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
}

/** Points out what keeps a column from being one of numbers. */
function nearMiss(values: string[]): string | undefined {
  if (values.every((value) => /^-?\d{1,3}(,\d{3})*(\.\d+)?$/.test(value)))
    return 'if these are numbers with thousands, give a number type and set thousands: ","';
  const others = values.filter((value) => !/^-?\d*[.,]?\d+$/.test(value));
  if (others.length === 0 || others.length > values.length / 5) return undefined;
  return `numbers, but for ${JSON.stringify(others[0]?.slice(0, 30))}; if that means no value, list it under null_values`;
}
