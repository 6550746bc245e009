/** The result of a run, which the orchestrator keeps in runs/<id>.json. */
import { z } from "zod";

export const Problem = z
  .strictObject({
    line: z.int().nullable().describe("In a workbook or a Parquet file, the row."),
    place: z.string().optional().describe("Where a person finds it in such a file, as in Orders!C7."),
    column: z.string().nullable(),
    value: z.string().nullable(),
    message: z.string().describe("What is wrong and what to send, and then any `advice`."),
    advice: z.string().optional().describe("What only the engineer can set. A supplier is not told."),
  })
  .meta({ python: "ReportedProblem" });
export type Problem = z.infer<typeof Problem>;

export const FileResult = z.strictObject({
  name: z.string(),
  outcome: z.string().describe("loaded, already_loaded, or an outcome that starts with error_."),
  rows: z.int(),
  problems: z.array(Problem),
  problem_count: z.int().optional().describe("Exact, where `problems` is a sample."),
  loaded: z.int().optional(),
  quarantined: z.int().optional(),
  notes: z.array(z.string()).optional(),
  moved_to: z.string().nullish().describe("A path under the files root, like `report`."),
  report: z.string().nullish(),
});
export type FileResult = z.infer<typeof FileResult>;

export const CheckStatus = z.enum(["passed", "warned", "failed"]);

export const CheckResult = z.strictObject({
  check: z.string(),
  severity: z.string(),
  status: CheckStatus,
  count: z.int(),
  message: z.string().nullable(),
  samples: z.array(z.record(z.string(), z.string().nullable())),
});

export const TableWrite = z.strictObject({
  table: z.string().describe("catalog.schema.table"),
  table_id: z.string().nullable(),
  version_before: z.int().nullable().describe("Null where the step created the table."),
  version_after: z.int().nullable().describe("Null where the write failed, or the run was killed during it."),
});
export type TableWrite = z.infer<typeof TableWrite>;

export const StepStatus = z
  .enum(["waiting", "running", "succeeded", "unchanged", "failed", "skipped"])
  .describe("waiting and running occur only while the run does.");

export const Requeued = z
  .strictObject({
    loaded: z.int(),
    superseded: z.int().describe("They pass, and a later file has taken their place."),
    remaining: z.int(),
  })
  .describe("What became of a format's quarantined rows. Only the remaining ones are still there.");

export const Freshness = z.strictObject({
  name: z.string().describe("A format or an export."),
  status: CheckStatus,
  last_rows_at: z.string().nullable().describe("Null where it is not known to have brought any."),
  since: z.string().describe("That time, or else that of its first run."),
  seconds: z.number().describe("From `since` to this run."),
  warn_seconds: z.number().nullable(),
  fail_seconds: z.number().nullable(),
  message: z.string(),
});
export type Freshness = z.infer<typeof Freshness>;

export const VariableValues = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]));

export const StepResult = z
  .strictObject({
    name: z.string(),
    status: StepStatus,
    inserted: z.int(),
    updated: z.int(),
    deleted: z.int(),
    seconds: z.number(),
    error: z.string().nullable(),
    files: z.array(FileResult),
    notes: z.array(z.string()),
    checks: z.array(CheckResult),
    writes: z.array(TableWrite),
    watermark: z.string().nullable(),
    kind: z.string(),
    definition: z.string().describe("The hash of the step's rendered work."),
    needs: z.array(z.string()),
    started_at: z.string().nullable(),
    ended_at: z.string().nullable(),
    output: z.unknown().describe("What an action has to tell the command line."),
    requeued: Requeued.nullish(),
  })
  .meta({ python: "StepResultJson" });
export type StepResult = z.infer<typeof StepResult>;

export const RunStatus = z
  .enum(["running", "succeeded", "failed", "cancelled", "killed", "refused", "unknown"])
  .describe("refused: the target was held. unknown: the connection was lost, and the run may be going on.");

export const RunResult = z.strictObject({
  run: z.string(),
  status: RunStatus,
  target: z.string(),
  commit: z.string().nullable(),
  project: z.string(),
  action: z.string().describe("run, or the name of other work such as rollback."),
  full_refresh: z.boolean(),
  started_by: z.string().nullable(),
  started_at: z.string(),
  ended_at: z.string().nullable(),
  seconds: z.number(),
  error: z.string().nullable(),
  notes: z.array(z.string()),
  steps: z.array(StepResult),
  vars: VariableValues.optional().describe("The variables that it overrode."),
  requeue: z.boolean().optional(),
  freshness: z.array(Freshness).optional().describe("Of each of its entities that has the key."),
  table_rows: z
    .record(z.string(), z.int())
    .optional()
    .describe("By a table that it wrote, the rows that it left there, where that is known."),
  some_tables_of: z.array(z.string()).optional().describe("The exports of which only some tables were selected."),
});
export type RunResult = z.infer<typeof RunResult>;
