/** Fabric has no cron expressions. This gives the schedules that fire at the same moments, or says why none do. */

import { UsageError } from "../../errors.ts";
import type { Trigger } from "../../project/target-fields.ts";
import { knownZone } from "../../project/time-zone.ts";
import { type CronField, cronValues, DAY, HOUR, MINUTE, MONTH, WEEKDAY } from "../cron.ts";

export type Recurrence =
  | { type: "Cron"; interval: number }
  | { type: "Daily"; times: string[] }
  | { type: "Weekly"; times: string[]; weekdays: string[] }
  | {
      type: "Monthly";
      times: string[];
      recurrence: number;
      occurrence: { occurrenceType: "DayOfMonth"; dayOfMonth: number };
    };

export class UnschedulableError extends UsageError {
  readonly key: keyof Trigger;

  constructor(key: keyof Trigger, message: string, hint: string) {
    super(message, hint);
    this.key = key;
  }
}

export const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const DEFAULT_MINUTES_BETWEEN_LOOKS = 15;
const MAX_MINUTES = 5_270_400;
const MAX_TIMES = 100;
const MAX_SCHEDULES = 20;

export function fabricSchedules({ cron, timezone, every = DEFAULT_MINUTES_BETWEEN_LOOKS }: Trigger): Recurrence[] {
  if (!cron) {
    if (every <= MAX_MINUTES) return [{ type: "Cron", interval: every }];
    throw new UnschedulableError("every", `Fabric cannot wait ${every} minutes`, `The most is ${MAX_MINUTES}.`);
  }
  canonicalZone(timezone);
  const refuse = (why: string, hint: string) =>
    new UnschedulableError("cron", `Fabric cannot schedule "${cron}": ${why}`, hint);
  const fields = cron.trim().split(/\s+/);
  if (fields.length !== 5) throw refuse("it does not have five fields", 'Write it like "0 5 * * *".');
  const read = (index: number, field: CronField) => {
    const values = cronValues(fields[index] ?? "", field);
    if (values) return values;
    throw refuse(
      `"${fields[index]}" cannot be read`,
      `Use ${field.min} to ${field.max}, *, and lists, ranges or steps of them.`,
    );
  };
  const [minutes, hours, days, months] = [read(0, MINUTE), read(1, HOUR), read(2, DAY), read(3, MONTH)];
  const weekdays = [...new Set(read(4, WEEKDAY).map((day) => day % 7))].sort();

  if (months.length < 12) throw refuse("its schedules cannot leave out months", "Write * for the month.");
  const [someDays, someWeekdays] = [days.length < 31, weekdays.length < 7];
  if (fields[2] !== "*" && fields[4] !== "*" && (someDays || someWeekdays))
    throw refuse("it names both days of the month and weekdays", "Write * for one of them.");

  const times = hours.flatMap((hour) => minutes.map((minute) => `${pad(hour)}:${pad(minute)}`));
  const step = 60 / minutes.length;
  const isSteady = !someDays && !someWeekdays && hours.length === 24 && minutes.every((at, n) => at === n * step);
  if (isSteady && times.length > MAX_TIMES) return [{ type: "Cron", interval: step }];

  const schedules = chunks(times).flatMap((times): Recurrence[] => {
    if (someWeekdays) return [{ type: "Weekly", times, weekdays: weekdays.map((day) => WEEKDAYS[day] ?? "") }];
    if (!someDays) return [{ type: "Daily", times }];
    const occurrences = days.map((dayOfMonth) => ({ occurrenceType: "DayOfMonth" as const, dayOfMonth }));
    return occurrences.map((occurrence) => ({ type: "Monthly", times, recurrence: 1, occurrence }));
  });
  if (schedules.length <= MAX_SCHEDULES) return schedules;
  throw refuse(
    `it takes ${schedules.length} schedules, and a notebook may have ${MAX_SCHEDULES}`,
    `Name fewer days or times: a schedule holds one day of the month and ${MAX_TIMES} times.`,
  );
}

export function canonicalZone(timeZone = "UTC"): string {
  const known = knownZone(timeZone);
  if (known) return known;
  throw new UnschedulableError("timezone", `there is no time zone "${timeZone}"`, "Write it like Europe/Berlin.");
}

const pad = (value: number) => String(value).padStart(2, "0");

const chunks = (times: string[]) =>
  Array.from({ length: Math.ceil(times.length / MAX_TIMES) }, (_, n) =>
    times.slice(n * MAX_TIMES, (n + 1) * MAX_TIMES),
  );
