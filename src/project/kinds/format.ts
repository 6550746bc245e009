/** A format: files that land, the columns that they must have, and the table that they load. */
import { checkShape } from "../check-shape.ts";
import type { Location } from "../diagnostics.ts";
import type { EntityBase, Kind } from "../entity.ts";
import type { FormatColumn } from "../formats/columns.ts";
import { defineFormat } from "../formats/define-format.ts";
import type { Dialect } from "../formats/file-types/file-type.ts";
import type { FileTypeName } from "../formats/file-types/index.ts";
import { fileTakers } from "../formats/landing.ts";
import { readMetadataCsv } from "../formats/metadata-csv.ts";
import { defineParts } from "../formats/parts.ts";
import { type FormatInput, formatSchema } from "../formats/schema.ts";
import { checkSharedTable, formatsOfTable } from "../formats/shared-table.ts";
import { readFreshness } from "../freshness.ts";
import type { Load } from "../load-rules.ts";
import type { Check } from "../models/checks.ts";
import type { TableProperties } from "../models/table-properties.ts";
import type { Source } from "../yaml-source.ts";

/** A format that loads one table, or one part of a format that has several. */
export interface FormatEntity extends EntityBase {
  kind: "format";
  /** A pattern under the target's files root. */
  files: string;
  filesAt: Location;
  /** Where one of its keys was written. */
  locate: Source["locate"];
  type: FileTypeName;
  load: Load;
  /** In the table's order, with those that come from the path. */
  columns: FormatColumn[];
  checks: Check[];
  tableProperties: TableProperties;
  dialect: Dialect;
  timezone: string | undefined;
  repeatedTime?: FormatInput["repeated_time"];
  fileOrder: string[];
  settleSeconds?: number | undefined;
  /** A new file under a loaded one's name takes the place of its rows. */
  replacesResent?: boolean;
  extraColumns: "reject" | "ignore";
  quarantine: { percent: number; table: string } | undefined;
  notify: string[];
  shortcut?: FormatInput["shortcut"];
  /** A rejected file skips all that is downstream. */
  stopsOnReject?: boolean;
  /** Of a part: where a record says its type, from 1, and what it says there. */
  when?: { first: number; last: number; values: string[] } | undefined;
}

/** Its step takes the files and loads all its parts. They follow it in the graph, each with its table. */
export interface FormatWithParts
  extends Omit<FormatEntity, "load" | "columns" | "checks" | "tableProperties" | "when"> {
  parts: FormatEntity[];
}

export type Format = FormatEntity | FormatWithParts;

export const formatKind: Kind<Format> = {
  kind: "format",
  folder: "formats",
  schema: formatSchema,
  catalogFiles: { pattern: /_meta\.csv$/i, read: readMetadataCsv },
  define(definition) {
    const input = checkShape(formatSchema, definition.source, definition.report);
    if (!input) return undefined;
    const hasParts = "parts" in (definition.source.value as object);
    const format = hasParts
      ? defineParts(input, definition)
      : defineFormat({ ...input, columns: input.columns ?? {} }, definition);
    return format && { ...format, ...readFreshness(input.freshness) };
  },
  partsOf: (format) => ("parts" in format ? format.parts : []),
  link(format, all, report) {
    const formats = [...all.values()].filter((other): other is Format => "filesAt" in other);
    const earlier = formats.slice(0, formats.indexOf(format));
    for (const other of format.partOf ? [] : fileTakers(earlier)) {
      if (other.files.toLowerCase() === format.files.toLowerCase()) {
        report(format.filesAt, `${other.name} takes the same files`, "Give each format a pattern of its own.");
      }
    }
    if ("parts" in format) return;
    for (const other of formatsOfTable(earlier, format.load.table)) checkSharedTable(format, other, report);
  },
};
