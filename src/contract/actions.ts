/** Work beside the graph: what each action takes, and what its steps give as `output`. */
import { z } from "zod";
import { DiffArguments, TableDiff } from "./diff.ts";
import { EraseArguments, ErasureFindings } from "./erasures.ts";
import { TableWrite } from "./results.ts";

const names = z.array(z.string());
const preview = z.boolean().describe("Changes nothing, and leaves no row in the state log.");

export const RollbackArguments = z.strictObject({
  run: z.string().describe("The run to undo."),
  steps: names.describe("Those of its steps that wrote a table or took a file."),
  writes: z.array(TableWrite).describe("One for each table."),
  force: z.boolean(),
  preview,
});

export const Restore = z.strictObject({
  table: z.string(),
  to_version: z.int().nullable(),
  action: z
    .enum(["restore", "empty", "leave"])
    .describe("empty: the run created the table, which loses its rows and keeps its history."),
  later: names.describe("Later writes that restoring would lose."),
  reason: z.string().nullable().describe("Why it is left."),
});
export type Restore = z.infer<typeof Restore>;

export const MaintainArguments = z.strictObject({
  tables: names.describe("A name may end in *."),
  adopted: names.describe("Those of the tables that Lakewright did not create, and may look after."),
  retain_days: z.int().nullable(),
});

export const Compaction = z.strictObject({ files_compacted: z.int(), files_written: z.int() });

export const CleanArguments = z.strictObject({ schemas: names.describe("Without the sandbox's prefix."), preview });

export const CleanedTables = z.strictObject({
  removed: names.describe("Tables and views that Lakewright made in the sandbox."),
  kept: names.describe("What someone else put in its schemas."),
});
export type CleanedTables = z.infer<typeof CleanedTables>;

export const TextRows = z
  .array(z.array(z.string().nullable()))
  .describe("A scenario's rows travel as text, which Spark reads as each column's type.");
export type TextRows = z.infer<typeof TextRows>;

export const GivenTable = z.strictObject({
  table: z.string(),
  columns: z.record(z.string(), z.string()).describe("The type of each."),
  rows: TextRows,
  is_written: z.boolean().describe("A step may write to it, so a view will not do."),
  like_stored: z.boolean().optional().describe("Where the target has the table, its columns count, not `columns`."),
});
export type GivenTable = z.infer<typeof GivenTable>;

export const ScenarioBatch = z.strictObject({
  at: z.string(),
  given: z.array(GivenTable),
  files: z.record(z.string(), z.string()).optional().describe("The text of each, by its path under the files root."),
  expect: z.strictObject({ columns: names, rows: TextRows }).optional(),
  error: z.string().optional(),
});

export const Scenario = z.strictObject({
  name: z.string(),
  file: z.string(),
  entities: names.describe("Those to run, in order. The last is the one under test, and `table` is its table."),
  table: z.string(),
  prefix: z.string().describe("Goes before each of `schemas`, which are dropped afterwards."),
  schemas: names,
  batches: z.array(ScenarioBatch),
  skips_checks: z.boolean().optional(),
});
export type Scenario = z.infer<typeof Scenario>;

export const ScenarioArguments = z.strictObject({ scenarios: z.array(Scenario) });

export const RowDiff = z.strictObject({ columns: names, missing: TextRows, unexpected: TextRows, matching: TextRows });
export type RowDiff = z.infer<typeof RowDiff>;

export const ScenarioFailure = z
  .strictObject({ batch: z.int(), ...RowDiff.partial().shape })
  .describe("It has the rows where the table differs from what was expected.");
export type ScenarioFailure = z.infer<typeof ScenarioFailure>;

export const CheckArguments = z.strictObject({ files: names.describe("Absolute paths on the engine's machine.") });

export const ListingArguments = z.strictObject({ export: z.string().describe("Whose database to list."), preview });

export const ListedTable = z.strictObject({
  name: z.string().describe("Schema.Table, as an export's `tables` takes it."),
  rows: z.int().describe("The database's estimate."),
  keys: names,
  columns: z
    .array(z.strictObject({ name: z.string(), type: z.string() }))
    .describe("With Spark's types. A bare `decimal` gets its size when it is exported."),
});
export type ListedTable = z.infer<typeof ListedTable>;

export const ACTIONS = {
  rollback: { arguments: RollbackArguments, output: z.array(Restore) },
  maintain: { arguments: MaintainArguments, output: Compaction },
  clean: { arguments: CleanArguments, output: CleanedTables },
  diff: { arguments: DiffArguments, output: TableDiff },
  erase: { arguments: EraseArguments, output: ErasureFindings },
  test: { arguments: ScenarioArguments, output: ScenarioFailure },
  // It is no run: its notebook exits with a FileResult for each file.
  check: { arguments: CheckArguments, output: z.null() },
  list_source_tables: { arguments: ListingArguments, output: z.array(ListedTable) },
};

export type ActionName = keyof typeof ACTIONS;
export const ActionName = z.enum(Object.keys(ACTIONS) as ActionName[]);

export type ActionRequest = {
  [Name in ActionName]: { action: Name; arguments: z.infer<(typeof ACTIONS)[Name]["arguments"]> };
}[ActionName];

export type ActionOutput<Name extends ActionName> = z.infer<(typeof ACTIONS)[Name]["output"]>;
