/** What a seed's definition says of its columns: as a format's does, but any may be left out, and so may a type. */
import { z } from "zod";
import type { Definition } from "../entity.ts";
import { type FormatColumn, readColumns } from "../formats/columns.ts";
import { columnDetails, type FormatInput } from "../formats/schema.ts";

const WITHOUT_TYPE = { description: true, personal: true, header: true, nullable: true, null_values: true } as const;
const WITH_TYPE = {
  format: true,
  fraction: true,
  century_from: true,
  timezone: true,
  accepted: true,
  min: true,
  max: true,
  pattern: true,
  max_length: true,
} as const;

const details = columnDetails.pick({ type: true, ...WITHOUT_TYPE, ...WITH_TYPE }).partial({ type: true });

export const seedColumnsField = z
  .record(z.string(), z.union([z.string(), details]))
  .default({})
  .describe("For any of the file's columns, its type, or a map with its type and rules. The rest is inferred.");

export interface SeedColumn extends FormatColumn {
  /** The type is left to its values, and `type` says nothing. */
  isInferred: boolean;
}

export function readSeedColumns(
  written: z.output<typeof seedColumnsField>,
  asFormat: FormatInput,
  definition: Definition,
): SeedColumn[] {
  const inferred = new Set<string>();
  const columns = Object.entries(written).map(([name, said]): [string, FormatInput["columns"][string]] => {
    if (typeof said === "string") return [name, said];
    if (said.type) return [name, { ...said, type: said.type, optional: false }];
    for (const key of Object.keys(said).filter((key) => key in WITH_TYPE))
      definition.fault(["columns", name, key], `${key} needs a type`, "Give the column its type.");
    inferred.add(name);
    return [name, { ...columnDetails.pick(WITHOUT_TYPE).strip().parse(said), type: "string", optional: false }];
  });
  const checked = readColumns({ ...asFormat, columns: Object.fromEntries(columns) }, definition);
  return checked.map((column) => ({ ...column, isInferred: inferred.has(column.name) }));
}
