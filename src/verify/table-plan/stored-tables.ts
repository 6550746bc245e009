/** The tables that a plan starts from: as a target's last runs left them, or as a commit's definitions make them. */
import type { LoadedAs } from "../../contract/changes.ts";
import type { SparkType, TableShapes } from "../../contract/state.ts";
import { compileProject } from "../../generator/compile.ts";
import { historyVersion } from "../../generator/steps/history-version.ts";
import { readJson } from "../../lock/holders.ts";
import { stateFolder } from "../../platforms/target-settings.ts";
import type { Workspace } from "../../platforms/workspace.ts";
import type { Project } from "../../project/load-project.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import type { Loader } from "../lineage/defined-edges.ts";
import { isLoading, madeColumns } from "./questions.ts";
import { shapesOf } from "./shape-of.ts";

export interface StoredTable extends LoadedAs {
  /** Undefined where they are not known. */
  columns: Record<string, SparkType> | undefined;
}

/** By `schema.table`, with the views. */
export type StoredTables = Map<string, StoredTable>;

export async function tablesOnTarget(project: Project, workspace: Workspace): Promise<StoredTables> {
  const shapes = await readJson<TableShapes>(workspace, `${stateFolder(project, workspace.target)}/columns.json`);
  return new Map(
    Object.entries(shapes ?? {}).flatMap(([table, shape]) => {
      if (!shape) return [];
      const columns = Object.fromEntries(shape.fields.map(({ name, type }) => [name, type]));
      return [[table, { was: {}, has_members: false, ...shape.loaded_as, columns }]];
    }),
  );
}

export function tablesAsDefined(project: Project, columnsOf: (entity: Loader) => Column[] | undefined): StoredTables {
  return new Map(
    compileProject(project).flatMap(({ entity, hash }) => {
      if (!("load" in entity)) return [];
      const columns = columnsOf(entity);
      const was = Object.entries(entity.load.changes?.was ?? {});
      const table: StoredTable = {
        columns: columns && shapesOf(columns),
        was: Object.fromEntries(was.map(([name, earlier]) => [lower(name), earlier.map(lower)])),
        has_members: isLoading(entity) && madeColumns(entity).length > 0,
        is_view: entity.kind === "table" && entity.isView,
        definition: hash,
        history: entity.kind === "dimension" ? historyVersion(entity) : undefined,
      };
      return [[entity.load.table, table]];
    }),
  );
}

export const withoutViews = (tables: StoredTables): StoredTables =>
  new Map([...tables].filter(([, { is_view }]) => !is_view));

const lower = (name: string) => name.toLowerCase();
