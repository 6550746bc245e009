/** The columns that new definitions remove, rename or give another type. */
import type { SparkType } from "../../contract/state.ts";
import { writerOf } from "../../generator/stage-sql.ts";
import type { Project } from "../../project/load-project.ts";
import { hasName } from "../../project/models/names.ts";
import { sqlType } from "../../project/spark-types.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import type { Loader } from "../lineage/defined-edges.ts";
import type { TableColumn } from "../lineage/graph.ts";
import type { TablePlan } from "./plan-tables.ts";
import { isLoading } from "./questions.ts";
import { shapeOf } from "./shape-of.ts";
import type { StoredTables } from "./stored-tables.ts";

export interface ColumnChange extends TableColumn {
  /** `removed` also where the table keeps the column and no longer fills it. */
  change: "removed" | "renamed" | "retyped";
  /** Its type until now. Empty for an export's column whose type is not known. */
  was: string;
  /** Its new type or its new name. */
  becomes: string | null;
}

/** `findings` tell which differences matter to a stored table, which keeps a wider type and columns of its own. */
export function changedColumns(
  entities: Loader[],
  earlier: StoredTables,
  columnsOf: (entity: Loader) => Column[] | undefined,
  findings: TablePlan["tables"],
): ColumnChange[] {
  const byTable = new Map(entities.map((entity) => [entity.load.table, entity]));
  return [...byTable].flatMap(([table, entity]) => {
    const [before, now] = [earlier.get(table)?.columns, columnsOf(entity)];
    if (!before || !now) return [];
    const said = findings.flatMap((it) =>
      it.table === table ? it.findings.flatMap(({ column }) => column ?? []) : [],
    );
    const changes = Object.entries(before).flatMap(([name, shape]) => changeOf(entity, name, shape, now) ?? []);
    return changes.filter(({ column, change }) => change === "renamed" || !isLoading(entity) || hasName(said, column));
  });
}

function changeOf({ load }: Loader, column: string, shape: SparkType, now: Column[]): ColumnChange | undefined {
  const about = { table: load.table, column, was: sqlType(shape) };
  const type = now.find(({ name }) => hasName([name], column))?.type;
  if (type !== undefined) {
    const becomes = sqlType(shapeOf(type));
    return becomes.toLowerCase() === about.was.toLowerCase() ? undefined : { ...about, change: "retyped", becomes };
  }
  const name = Object.entries(load.changes?.was ?? {}).find(([, earlier]) => hasName(earlier, column))?.[0];
  return name ? { ...about, change: "renamed", becomes: name } : { ...about, change: "removed", becomes: null };
}

/** The other entities that read a table, or copy it out. */
export function readersOf(project: Project, table: string): Loader[] {
  const { entities } = project;
  const written = entities.flatMap((other) => ("load" in other && other.load.table === table ? other.name : []));
  const writer = writerOf(project, table);
  if (writer?.kind === "export") written.push(writer.name);
  return entities
    .filter((entity) => "load" in entity)
    .filter((entity) => {
      if (entity.load.table === table) return "publish" in entity && entity.publish !== undefined;
      const isNotebook = "stage" in entity && entity.stage.form === "notebook";
      const names = [...entity.reads, ...(isNotebook ? entity.dependsOn : [])].map(({ name }) => name);
      return (
        [table, ...written].some((name) => hasName(names, name)) || names.some((name) => name.endsWith(`.${table}`))
      );
    });
}
