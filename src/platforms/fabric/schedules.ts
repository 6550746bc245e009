/** A notebook's schedules. They have no names, so one is known by its id or else by what it says. */

import { createOnce } from "../../http/create-once.ts";
import { hasStatus } from "../../http/errors.ts";
import type { Trigger } from "../../project/target-fields.ts";
import type { FabricLocation } from "./location.ts";
import { fabricSchedules, WEEKDAYS } from "./trigger-schedules.ts";
import { windowsZone } from "./windows-zone.ts";

const MINUTE_MS = 60_000;
/** A start in the past fires a run at once, so it lies well ahead of any slow request or wrong clock. */
const START_MARGIN_MS = 10 * MINUTE_MS;
const END = "2099-12-31T00:00:00Z";

interface Configuration {
  type: string;
  localTimeZoneId: string;
  endDateTime?: string;
  interval?: number;
  times?: string[];
  weekdays?: string[];
  recurrence?: number;
  occurrence?: Record<string, unknown>;
}

interface Schedule {
  id: string;
  enabled: boolean;
  configuration: Configuration;
}

export function wantedSchedules(trigger: Trigger): string[] {
  return fabricSchedules(trigger).map((recurrence) => {
    const localTimeZoneId = recurrence.type === "Cron" ? "UTC" : windowsZone(trigger.timezone);
    return scheduleText({ enabled: true, configuration: { ...recurrence, localTimeZoneId } });
  });
}

/** Without the start, which follows from the day of the deploy, and with the end only if it was brought forward. */
function scheduleText({ enabled, configuration }: Omit<Schedule, "id">): string {
  const { type, localTimeZoneId, interval, times, weekdays, recurrence, occurrence, endDateTime } = configuration;
  const shown = {
    enabled,
    type,
    interval,
    recurrence,
    occurrence: occurrence && Object.fromEntries(Object.entries(occurrence).sort()),
    weekdays: weekdays && WEEKDAYS.filter((day) => weekdays.includes(day)),
    times: times?.map((time) => time.slice(0, 5)).sort(),
    localTimeZoneId,
    endDateTime: endDateTime?.startsWith(END.slice(0, 4)) ? undefined : endDateTime,
  };
  return `${JSON.stringify(shown, (_, value) => value ?? undefined, 2)}\n`;
}

/** An interval counts from its start, so that falls on a multiple of it, as cron's minutes do. */
function startTime(intervalMinutes = 1): string {
  const step = Math.min(intervalMinutes, 60) * MINUTE_MS;
  return new Date(Math.ceil((Date.now() + START_MARGIN_MS) / step) * step).toISOString().replace(".000", "");
}

export class Schedules {
  readonly #location: FabricLocation;

  constructor(location: FabricLocation) {
    this.#location = location;
  }

  async list(notebook: string): Promise<{ id: string; content: string }[]> {
    const all = await this.#location.api.list<Schedule>(await this.#path(notebook));
    return all.map((schedule) => ({ id: schedule.id, content: scheduleText(schedule) }));
  }

  async write(notebook: string, content: string, id: string | undefined): Promise<string> {
    const { enabled, ...rule } = JSON.parse(content) as Configuration & { enabled: boolean };
    const configuration = { ...rule, startDateTime: startTime(rule.interval), endDateTime: END };
    const path = await this.#path(notebook, id);
    const send = async (json: object) => {
      const request = { method: id ? ("PATCH" as const) : ("POST" as const), path, json, repeatable: Boolean(id) };
      return (await this.#location.api.http.request<{ id: string }>(request)).body;
    };
    // A schedule may not take a notebook's execution data. It only repeats the binding, so it can go.
    const executionData = { configuration: await this.#location.runConfiguration() };
    const save = () =>
      send({ enabled, configuration, executionData }).catch((error) =>
        hasStatus(error, 400) ? send({ enabled, configuration }) : Promise.reject(error),
      );
    const saved = await createOnce(save, async () =>
      (await this.list(notebook)).find((one) => one.content === content),
    );
    return id ?? saved.id;
  }

  async remove(notebook: string, id: string): Promise<void> {
    await this.#location.api.http.request({ method: "DELETE", path: await this.#path(notebook, id), allow: [404] });
  }

  #path(notebook: string, id?: string): Promise<string> {
    return this.#location.path(`/items/${notebook}/jobs/RunNotebook/schedules${id ? `/${id}` : ""}`);
  }
}
