/** Which columns feed and use which, across a project. It is plain data. */
import type { Column } from "../deep/scratch-catalog.ts";

/** `table` is `schema.table` in lower case, without the target's prefix. Column names ignore letter case. */
export interface TableColumn {
  table: string;
  column: string;
}

/** A copy is the same value, perhaps renamed or cast. */
export type Supply = "copy" | "computed";

/** How a column counts without supplying a value. `named` is for one that a query spells out and then drops. */
export type Use =
  | "join"
  | "filter"
  | "group"
  | "distinct"
  | "order"
  | "window"
  | "count"
  | "explode"
  | "named"
  | "key"
  | "lookup"
  | "history"
  | "deletes"
  | "watermark"
  | "layout"
  | "check";

export const supplies = (how: Supply | Use): how is Supply => how === "copy" || how === "computed";

/** One hop. `field` is a path into a struct. */
export interface Edge {
  from: TableColumn & { field?: string[] };
  /** Without a column, the use concerns the table as a whole. */
  to: { table: string; column?: string; field?: string[] };
  how: Supply | Use;
  /** Whose definition says so. A fact that infers members writes a dimension's keys, so it need not own `to`. */
  entity: string;
}

/** Where a column enters the project. */
export interface Source extends TableColumn {
  entity: string;
  kind: "file" | "seed" | "database" | "generated" | "outside";
  /** The files' pattern, the seed's file or the database's table. */
  place: string;
  /** The header, path, position or column there. */
  name: string;
}

/** A table whose making cannot be seen. Any column of `reads` may reach any of its columns. */
export interface Unknown {
  entity: string;
  table: string;
  reason: string;
  reads: string[];
  /** Only a condition of its checks or deletes cannot be seen: it may use those columns, and gives no values. */
  condition?: true;
}

export interface GraphTable {
  table: string;
  /** Empty for a table from outside the project. */
  entity: string;
  /** Null where they are not known. A type is empty where only the name is. */
  columns: Column[] | null;
  /** The tables from which its rows are made. */
  reads: string[];
  /** A copy in a Fabric Warehouse, named `warehouse.schema.table`. Spark cannot read it. */
  published?: true;
}

export interface ColumnGraph {
  /** A table that several formats load is listed for each. */
  tables: GraphTable[];
  edges: Edge[];
  sources: Source[];
  unknown: Unknown[];
}

export const nameOf = ({ table, column }: Edge["to"]): string => (column === undefined ? table : `${table}.${column}`);

export function grouped<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
