/** How shared code finds a platform. Any folder may import this file. */
import type { SourceFormat } from "../generator/notebook.ts";
import * as listed from "./list.ts";
import type { Platform } from "./platform.ts";

export type TargetSchema = (typeof listed)[keyof typeof listed]["targetSchema"];
export type AnyPlatform = Platform<TargetSchema>;

/** In the order of messages and the reference: what needs no deployment first, then by name. */
export const PLATFORMS: AnyPlatform[] = Object.values(listed).sort(
  (one, other) => Number(one.deploys) - Number(other.deploys) || (one.name < other.name ? -1 : 1),
);

export function platformNamed(name: string): AnyPlatform {
  const found = PLATFORMS.find((platform) => platform.name === name);
  if (!found) throw new Error(`there is no platform ${name}`);
  return found;
}

export const platformOf = (target: { platform: string }): AnyPlatform => platformNamed(target.platform);

export function notebookFormatOf(rendering: string): SourceFormat {
  const format = platformNamed(rendering).notebookFormat;
  if (!format) throw new Error(`${rendering} has no rendering of its own`);
  return format;
}

/** Such as "Databricks or Fabric". */
export const platformTitles = (fits: (platform: AnyPlatform) => unknown): string =>
  PLATFORMS.filter(fits)
    .map(({ title }) => title)
    .join(" or ");
