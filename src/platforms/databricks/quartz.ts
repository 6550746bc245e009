/** Five-field cron as Quartz, which puts seconds first, counts Sunday as 1 and wants ? for one of the two days. */
import { type CronField, cronValues, DAY, HOUR, MINUTE, MONTH, WEEKDAY, WEEKDAY_NAMES } from "../cron.ts";

/** Throws a RangeError that says what is wrong. */
export function toQuartz(cron: string): string {
  const fields = cron.trim().split(/\s+/);
  if (fields.length !== 5) throw new RangeError("it needs five fields: minute, hour, day, month and weekday");
  const [minute = "", hour = "", day = "", month = "", weekday = ""] = fields;
  const weekdays = [...new Set(values(weekday, WEEKDAY).map((number) => WEEKDAY_NAMES[number % 7]))];
  const days = spelled(day, DAY);
  const times = `0 ${spelled(minute, MINUTE)} ${spelled(hour, HOUR)}`;
  const months = spelled(month, MONTH);
  if (weekday !== "*" && day !== "*")
    throw new RangeError("Databricks takes a day of the month or a weekday, not both");
  return weekday === "*" ? `${times} ${days} ${months} ?` : `${times} ? ${months} ${weekdays.join(",")}`;
}

/** Lists are spelled out, as the two dialects differ over steps and names. */
function spelled(text: string, field: CronField): string {
  return text === "*" ? "*" : values(text, field).join(",");
}

function values(text: string, field: CronField): number[] {
  const found = cronValues(text, field);
  if (!found) throw new RangeError(`"${text}" is not a value or range from ${field.min} to ${field.max}`);
  return found;
}
