import { createRequire } from "node:module";
import { canonicalZone, UnschedulableError } from "./trigger-schedules.ts";

interface WindowsZones {
  supplemental: { windowsZones: { mapTimezones: { mapZone: { _other: string; _type: string } }[] } };
}

/** The Windows id of an IANA zone, by the Unicode locale data's table. */
export function windowsZone(iana: string | undefined): string {
  const zone = canonicalZone(iana);
  if (zone === "UTC") return zone;
  const table: WindowsZones = createRequire(import.meta.url)("cldr-core/supplemental/windowsZones.json");
  const { mapTimezones } = table.supplemental.windowsZones;
  const found = mapTimezones.find(({ mapZone }) =>
    mapZone._type.split(" ").some((one) => one === zone || one === iana),
  );
  if (found) return found.mapZone._other;
  throw new UnschedulableError("timezone", `Fabric has no time zone for ${iana}`, "Name a larger city nearby.");
}
