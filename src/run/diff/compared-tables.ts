/** What Spark must know of each table to compare it: its keys, its versions, and where its lookups point. */
import type { DiffArguments, DiffTable } from "../../contract/diff.ts";
import { UsageError } from "../../errors.ts";
import { deltaName, lakeName } from "../../project/exports/tables.ts";
import type { DimensionEntity } from "../../project/kinds/dimension.ts";
import type { ExportEntity } from "../../project/kinds/export.ts";
import type { Entity } from "../../project/kinds/index.ts";
import type { Project } from "../../project/load-project.ts";
import { filledBy, lookupsOf } from "../../project/models/lookups.ts";
import { hasName } from "../../project/models/names.ts";
import { personalColumns, touchesPersonal } from "../../project/personal/personal-columns.ts";
import { isPersonal, unionOf } from "../../project/personal/personal-set.ts";

/** `chosen` are names of steps, or null for all. */
export function comparedTables(
  project: Project,
  chosen: string[] | null,
): Pick<DiffArguments, "tables" | "dimensions" | "claimed"> {
  const { entities } = project;
  const picked = entities.filter(({ name }) => !chosen || chosen.includes(name));
  const tables = [
    ...picked.flatMap((entity) => ("load" in entity ? [loadedTable(project, entity)] : [])),
    ...entities.flatMap((entity) => (entity.kind === "export" ? exportedTables(project, entity, chosen) : [])),
  ];
  const dimensions = new Set(picked.flatMap((entity) => pointersOf(entity).map(([, dimension]) => dimension)));
  const hasPattern = tables.some(({ table }) => table.endsWith("*"));
  return {
    tables: [...new Map(tables.map((spec) => [spec.table, spec])).values()],
    dimensions: [...dimensions].map((dimension) => loadedTable(project, dimension)),
    claimed: hasPattern ? entities.flatMap(({ writes }) => writes.map(({ name }) => name)) : [],
  };
}

function plainTable(project: Project, table: string, keys: string[], morePersonal: string[] = []): DiffTable {
  const { columns, allBut } = unionOf(personalColumns(project, table), { columns: morePersonal });
  const personal = columns.length > 0 || touchesPersonal(project, table) ? columns : null;
  return {
    ...{ table, keys, was: {}, personal, personal_all_but: allBut ?? null },
    ...{ surrogate_key: null, unknown_key: -1, versions: null, points_at: {} },
  };
}

function loadedTable(project: Project, entity: Extract<Entity, { load: unknown }>): DiffTable {
  const { table, keys, changes } = entity.load;
  const pointers = pointersOf(entity);
  // A sample shows such a column as the keys of its member.
  const telling = pointers.filter(([, { load, history }]) =>
    [...load.keys, ...(history ? [history.from] : [])].some((key) =>
      isPersonal(personalColumns(project, load.table), key),
    ),
  );
  const spec = {
    ...plainTable(
      project,
      table,
      keys,
      telling.map(([column]) => column),
    ),
    was: changes?.was ?? {},
    points_at: Object.fromEntries(pointers.map(([column, { load }]) => [column, load.table])),
  };
  if (entity.kind !== "dimension") return spec;
  const { surrogateKey, unknownKey, history } = entity;
  const versions = history && {
    start: history.from,
    end: history.to,
    open_end: history.openEnd ?? null,
    is_dated: history.effectiveFrom !== undefined,
  };
  return { ...spec, surrogate_key: surrogateKey ?? null, unknown_key: unknownKey, versions: versions ?? null };
}

/** A calendar's keys are the same everywhere, so they are compared as they are. */
function pointersOf(entity: Entity): [string, DimensionEntity][] {
  return lookupsOf(entity)
    .flatMap(filledBy)
    .flatMap((column): [string, DimensionEntity][] => {
      const dimension = pointedAt(entity, column);
      return dimension?.surrogateKey && !dimension.calendar ? [[column, dimension]] : [];
    });
}

function pointedAt(entity: Entity, name: string): DimensionEntity | undefined {
  if (entity.kind === "dimension" && hasName([entity.surrogateKey ?? ""], name)) return entity;
  for (const { column, carry, target } of lookupsOf(entity)) {
    if (hasName([column], name)) return target;
    const theirs = Object.entries(carry).find(([, ours]) => hasName([ours], name))?.[0];
    if (theirs && target) return pointedAt(target, theirs);
  }
  return undefined;
}

function exportedTables(project: Project, entity: ExportEntity, chosen: string[] | null): DiffTable[] {
  const specOf = (exported: ExportEntity["tables"][number], table = exported.table) =>
    plainTable(
      project,
      table,
      (exported.keys ?? []).map((key) => lakeName(exported, key)),
    );
  if (!chosen || chosen.includes(entity.name)) return entity.tables.map((exported) => specOf(exported));
  const names = chosen.flatMap((step) =>
    step.startsWith(`${entity.name}.`) ? step.slice(entity.name.length + 1) : [],
  );
  return names.map((name) => {
    const listed = entity.tables.find((exported) => hasName([exported.name], name));
    const table = listed?.table ?? deltaName(entity.settings.schema, name);
    const fitting =
      listed ?? entity.tables.find((it) => it.table.endsWith("*") && table.startsWith(it.table.slice(0, -1)));
    if (fitting) return specOf(fitting, table);
    throw new UsageError(`${name} is not among the tables of ${entity.name}`, `Name one that ${entity.file} lists.`);
  });
}
