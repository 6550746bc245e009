/** The columns that a project's tables are to have. Those of a stage take Spark's analysis. */
import { writerOf } from "../../generator/stage-sql.ts";
import type { Project } from "../../project/load-project.ts";
import { hasName } from "../../project/models/names.ts";
import { sqlType } from "../../project/spark-types.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import { declaredColumns, withNewNames } from "../deep/table-columns.ts";
import type { Analyse } from "../deep/validate-deep.ts";
import type { Loader } from "../lineage/defined-edges.ts";
import { isLoading, type Loading } from "./questions.ts";
import type { StoredTables } from "./stored-tables.ts";

export interface NewColumns {
  of(entity: Loader): Column[] | undefined;
  whyUnknown(entity: Loading): string;
}

export const declaredOnly = (project: Project, reason: string): NewColumns => ({
  of: (entity) => declaredColumns(project.entities, entity),
  whyUnknown: () => reason,
});

export async function analysedColumns(project: Project, analyse: Analyse, stored: StoredTables): Promise<NewColumns> {
  const analyser = await analyse(project, (table, derived) => asRead(project, table, derived, stored));
  return {
    of: ({ load }) => analyser.columnsOf(load.table),
    whyUnknown: ({ name }) => analyser.whyUnknown(name),
  };
}

/** A stage also finds the columns that its input has lost and keeps. */
export function asRead(project: Project, table: string, derived: Column[] | undefined, stored: StoredTables) {
  const [writer, shapes] = [writerOf(project, table), stored.get(table)?.columns];
  if (!shapes) return derived;
  const columns = Object.entries(shapes).map(([name, shape]) => ({ name, type: sqlType(shape) }));
  const renamed = withNewNames(columns, writer);
  if (!derived) return renamed;
  const keeps = writer && isLoading(writer) && writer.load.table === table && writer.load.changes?.onLost !== "drop";
  const names = derived.map(({ name }) => name);
  return [...derived, ...renamed.filter(({ name }) => keeps && !hasName(names, name))];
}
