import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { QueryResult } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";

const DEFAULT_ROW_LIMIT = 100_000;

export function query(
  project: Project,
  sql: string,
  options: TargetOptions & { limit?: number | undefined } = {},
): Promise<QueryResult> {
  return withWorkspace(project, options, (workspace) => workspace.query(sql, options.limit ?? DEFAULT_ROW_LIMIT));
}

/** Rows as objects. A repeated column name gets a number, so that no value is lost. */
export function rowObjects<Row = Record<string, unknown>>({ columns, rows }: QueryResult): Row[] {
  const names = new Set<string>();
  for (const { name } of columns) {
    let unique = name;
    for (let count = 2; names.has(unique); count++) unique = `${name}_${count}`;
    names.add(unique);
  }
  const keys = [...names];
  return rows.map((row) => Object.fromEntries(keys.map((name, index) => [name, row[index]])) as Row);
}
