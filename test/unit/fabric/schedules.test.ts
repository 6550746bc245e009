import fc from "fast-check";
import { expect, test } from "vitest";
import { fabricSchedules, WEEKDAYS } from "../../../src/platforms/fabric/trigger-schedules.ts";
import { windowsZone } from "../../../src/platforms/fabric/windows-zone.ts";
import { TestProject } from "../../support/project.ts";

const monthly = (dayOfMonth) => ({
  ...{ type: "Monthly", times: ["06:00"], recurrence: 1 },
  occurrence: { occurrenceType: "DayOfMonth", dayOfMonth },
});

test.each([
  ["0 5 * * *", [{ type: "Daily", times: ["05:00"] }]],
  ["15,45 8-12/4 * * *", [{ type: "Daily", times: ["08:15", "08:45", "12:15", "12:45"] }]],
  ["30 6 * * fri-SUN", [{ type: "Weekly", times: ["06:30"], weekdays: ["Sunday", "Friday", "Saturday"] }]],
  ["0 6 * * 0,7", [{ type: "Weekly", times: ["06:00"], weekdays: ["Sunday"] }]],
  ["0 6 1,15 * *", [monthly(1), monthly(15)]],
  ["*/5 * * * *", [{ type: "Cron", interval: 5 }]],
])("%s", (cron, expected) => expect(fabricSchedules({ cron })).toEqual(expected));

test("file arrival is a look every 15 minutes, or as told", () => {
  expect(fabricSchedules({ file_arrival: true })).toEqual([{ type: "Cron", interval: 15 }]);
  expect(fabricSchedules({ file_arrival: true, every: 7 })).toEqual([{ type: "Cron", interval: 7 }]);
});

test("the schedules fire at exactly the cron's minutes of a week, once each", () => {
  const upTo = (count) => Array.from({ length: count }, (_, n) => n);
  const field = (count) =>
    fc.oneof(
      fc.integer({ min: 1, max: count }).map((step) => [`*/${step}`, upTo(count).filter((n) => n % step === 0)]),
      fc.subarray(upTo(count), { minLength: 1 }).map((values) => [values.join(), values]),
      fc.constant(["*", upTo(count)]),
    );
  const fired = ({ type, interval, times, weekdays = WEEKDAYS }) =>
    type === "Cron"
      ? upTo(7 * 1440).filter((minute) => minute % interval === 0)
      : weekdays.flatMap((day) =>
          times.map((time) => WEEKDAYS.indexOf(day) * 1440 + time.slice(0, 2) * 60 + +time.slice(3)),
        );
  const holds = ([m, minutes], [h, hours], [d, days]) => {
    const schedules = fabricSchedules({ cron: `${m} ${h} * * ${d}` });
    const expected = days.flatMap((day) =>
      hours.flatMap((hour) => minutes.map((minute) => day * 1440 + hour * 60 + minute)),
    );
    expect(
      schedules
        .flatMap(fired)
        .sort((a, b) => a - b)
        .join(),
    ).toBe(expected.join());
    expect(schedules.filter(({ times }) => times?.length > 100)).toEqual([]);
  };
  fc.assert(fc.property(field(60), field(24), field(7), holds), { seed: 4, numRuns: 60 });
});

test.each([
  ['cron: "0 5 * *"', /five fields/],
  ['cron: "61 5 * * *"', /"61" cannot be read/],
  ['cron: "0 5 L * *"', /"L" cannot be read/],
  ['cron: "0 5 1 1,7 *"', /cannot leave out months/],
  ['cron: "0 5 1 * MON"', /both days of the month and weekdays/],
  ['cron: "0 5 1-21 * *"', /takes 21 schedules/],
  ['cron: "0 5 * * *", timezone: Europe/Atlantis', /no time zone "Europe\/Atlantis"/],
])("validate refuses %s at its line", (trigger, message) => {
  const target = `{ platform: fabric, workspace: w, lakehouse: l, trigger: { ${trigger} } }`;
  const project = new TestProject({ "lakewright.yml": `name: demo\ntargets:\n  prod: ${target}\n` });
  expect(project.faults()).toMatchObject([{ line: 3, message: expect.stringMatching(message) }]);
});

test.each([
  [undefined, "UTC"],
  ["Etc/UTC", "UTC"],
  ["Europe/Berlin", "W. Europe Standard Time"],
  ["america/new_york", "Eastern Standard Time"],
  ["Asia/Kolkata", "India Standard Time"],
  ["Europe/Kyiv", "FLE Standard Time"],
  ["Australia/Melbourne", "AUS Eastern Standard Time"],
])("the Windows zone of %s", (iana, windows) => expect(windowsZone(iana)).toBe(windows));
