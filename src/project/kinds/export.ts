import { checkShape } from "../check-shape.ts";
import { type EntityBase, entityBase, type Kind } from "../entity.ts";
import { checkConnection, variablesIn } from "../exports/connection.ts";
import { type ExportInput, exportSchema, USUAL_TIMESTAMPS } from "../exports/schema.ts";
import { type ExportedTable, readTables } from "../exports/tables.ts";
import { readFreshness } from "../freshness.ts";

export interface ExportEntity extends EntityBase {
  kind: "export";
  settings: Omit<ExportInput, "tables"> & { timestamps: NonNullable<ExportInput["timestamps"]> };
  /** Otherwise `settings.timestamps` is the usual default, and the platform may have another. */
  statesTimestamps: boolean;
  tables: ExportedTable[];
}

export const exportKind: Kind<ExportEntity> = {
  kind: "export",
  folder: "exports",
  schema: exportSchema,
  define(definition) {
    const input = checkShape(exportSchema, definition.source, definition.report);
    if (!input) return undefined;
    checkConnection(input, definition);
    const { tables: _, timestamps, ...others } = input;
    const settings = { ...others, timestamps: timestamps ?? USUAL_TIMESTAMPS };
    const tables = readTables(input, definition);
    const entity: ExportEntity = {
      kind: "export",
      ...entityBase(input, definition),
      ...readFreshness(input.freshness),
      settings,
      statesTimestamps: timestamps !== undefined,
      tables,
    };
    tables.forEach(({ table, where, query }, index) => {
      const isClaimed = table.endsWith("*") && entity.writes.some(({ name }) => name === table);
      if (!isClaimed) entity.writes.push({ name: table, at: definition.source.locate(["tables", index]) });
      entity.variables.push(
        ...variablesIn(where, ["tables", index, "where"], definition),
        ...variablesIn(query, ["tables", index, "query"], definition),
      );
    });
    entity.variables.push(
      ...variablesIn(input.url, ["url"], definition),
      ...variablesIn(input.user, ["user"], definition),
      ...Object.entries(input.options).flatMap(([key, value]) => variablesIn(value, ["options", key], definition)),
    );
    return entity;
  },
};
