/** A definition in the report's words. */
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { urlScheme } from "../project/exports/url.ts";
import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import { type Lookup, lookupsOf, matchesOf } from "../project/models/lookups.ts";
import { lengthOfTime } from "../wording.ts";

type Setting = [term: string, value: string | undefined];

export const pairs = (match: Record<string, string>) =>
  Object.entries(match)
    .map(([theirs, ours]) => `${theirs} = ${ours}`)
    .join(", ");

/** The files or the database that the entity takes in. Of a URL, only the kind of database is shown. */
export function originOf(entity: Entity): [kind: string, label: string] | undefined {
  if (entity.kind === "format") return entity.partOf ? undefined : ["files", entity.files];
  if (entity.kind !== "export") return undefined;
  const { url } = entity.settings;
  const product = typeof url === "string" && urlScheme(url);
  return ["database", product ? `${entity.name} (${product})` : entity.name];
}

export function settingsOf(entity: Entity): Setting[] {
  const settings: Setting[] = [
    ["File", entity.file],
    ["Freshness", freshnessOf(entity)],
  ];
  if (entity.kind === "export") return [...settings, ["Exports", entity.tables.map(({ name }) => name).join(", ")]];
  if ("parts" in entity) return [...settings, ["Parts", entity.parts.map(({ name }) => name).join(", ")]];
  const { mode, replaceBy, keys, orderBy, deletes } = entity.load;
  if (entity.kind === "seed") return [...settings, ["Rows from", entity.csvFile], ["Keys", keys.join(", ")]];
  const load = entity.kind === "table" && entity.isView ? "view" : mode;
  settings.push(
    ["Load", mode === "replace_by" ? `replace by ${replaceBy.join(", ")}` : load],
    ["Keys", keys.join(", ")],
    ["Order by", orderBy.join(", ")],
    ["Deletes", typeof deletes === "object" ? `when ${deletes.when}` : deletes === "ignore" ? "" : deletes],
  );
  if (entity.kind === "format") return settings;
  const { stage, publish } = entity;
  settings.push(["Published to", publish?.warehouse]);
  if (stage.form !== "none")
    settings.push(["Stage", `${"file" in stage ? stage.file : stage.workspacePath} (${stage.form})`]);
  if (entity.kind === "dimension") {
    settings.push(
      ["Surrogate key", entity.surrogateKey],
      ["History", [entity.history?.tracked ?? []].flat().join(", ")],
    );
  }
  return [...settings, ...lookupsOf(entity).map((lookup): Setting => ["Lookup", describeLookup(lookup)])];
}

function freshnessOf(entity: Entity): string {
  const { warn, fail } = ("freshness" in entity && entity.freshness) || {};
  const limits = [warn && `warns after ${lengthOfTime(warn)}`, fail && `fails after ${lengthOfTime(fail)}`];
  return limits.filter(Boolean).join(", ");
}

function describeLookup(lookup: Lookup): string {
  const { column, dimension, asOf, missing, carry } = lookup;
  const matches = matchesOf(lookup).map(pairs).join("; or else ");
  const carried = Object.entries(carry).map(([theirs, ours]) => (theirs === ours ? ours : `${theirs} as ${ours}`));
  const [when, more] = [asOf ? `, as of ${asOf}` : "", carried.length > 0 ? `; carries ${carried.join(", ")}` : ""];
  return `${column} from ${dimension} (${matches})${when}${more}; if missing: ${missing}`;
}

/** The stage's SQL as it was written, so that its lines have the numbers that errors cite. */
export function sqlOf({ root }: Project, entity: Entity): string | undefined {
  if (!("stage" in entity && "query" in entity.stage)) return undefined;
  return readFileSync(resolve(root, entity.stage.file), "utf8").trimEnd();
}
