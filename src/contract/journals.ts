/** What the runtime keeps from one run to the next. A journal starts as {}, so every key of its value is optional. */
import { z } from "zod";
import { ServedMemory } from "./serving.ts";

const names = z.array(z.string());

export const JournalFile = z
  .strictObject({
    format: z.int().optional().describe("Without it, 1. The code that reads a value migrates it, by its keys."),
    sequence: z.int(),
    value: z.unknown(),
  })
  .describe("<name>.0.json and <name>.1.json. Saves alternate between the two, and the newer whole one counts.");

export const OpenRuns = z
  .strictObject({
    unlogged: names.describe("The runs that are not in the state log yet."),
    unfinished: names.describe("The runs that were killed since the last whole one that succeeded."),
    has_had_overrides: z.boolean().describe("Some run overrode a variable, so a step's watermark may be held."),
  })
  .partial()
  .describe("The journal open_runs.");

export const LastKeys = z
  .record(z.string(), z.int())
  .describe("The journal last_keys: by table id, the largest surrogate key before a rollback.");

export const StepMemory = z
  .strictObject({
    seconds: z.number(),
    inputs: z.string().describe("The fingerprint of all that decided its rows."),
    outputs: z.array(z.string().nullable()).describe("The fingerprint of each table that it writes."),
    table: z
      .tuple([z.string(), z.string(), z.int().nullable()])
      .describe("How it left its table: name, id and version. A rollback clears the version."),
    is_replaced: z.boolean().describe("Whether that load replaced all rows with those of other tables."),
    pointed: z
      .tuple([z.string(), z.array(z.string().nullable()), z.array(z.string().nullable())])
      .describe("When a fact's keys were last right: its definition, and its dimensions' and its own fingerprints."),
    watermark: z
      .tuple([z.string().nullable(), z.string(), z.string()])
      .describe("Its table's fingerprint after a load, a column, and the largest value there as a literal."),
    log_exists: z.boolean().describe("Only under the empty name, which stands for the run itself."),
    null_keys: z.boolean().describe("Only earlier releases read this and the next."),
    commit: z.tuple([z.string().nullable(), z.int()]),
  })
  .partial();

export const TableHeads = z
  .record(z.string(), z.tuple([z.string(), z.int(), z.int(), z.int()]))
  .describe("By table: its id, the time of its last commit, its version, and the last version that changed rows.");

export const CountedRows = z
  .record(z.string(), z.tuple([z.string(), z.int(), z.int()]))
  .describe("By table: its id, a version, and how many rows it had at that version.");

export const Arrival = z.strictObject({
  at: z.string().describe("When it last brought rows, or without any, when it first ran."),
  has_rows: z.boolean(),
  told: z.strictObject({ status: z.string(), at: z.string() }).optional().describe("The last notice that it is late."),
});

export const Arrivals = z.record(z.string(), Arrival).describe("By format or export.");

export const RunMemory = z
  .object({
    "table heads": TableHeads.optional(),
    "served tables": ServedMemory.optional(),
    "table rows": CountedRows.optional(),
    "arrivals of rows": Arrivals.optional(),
  })
  .catchall(StepMemory)
  .describe("The journal memory: by step, what earlier runs learned. The keys with a space are no steps.");

export const WriteIntent = z
  .strictObject({
    id: z.string(),
    version: z.int().describe("The table's version before the write, or -1."),
  })
  .describe("Saved before a write that must not happen twice, whose commit then carries the id.");

export const AppendAttempt = z.strictObject({
  id: z.string().nullable().describe("Null for one that format 1 began. The next two are as in a WriteIntent."),
  version: z.int(),
  through: z.array(z.string()).describe("The steps above it that its origin looks through."),
  origin: z.string().nullable().describe("The fingerprint of what decided its rows, and the day."),
  continues: z.boolean().describe("It adds to the rows of the attempts before it. Any other was the whole stage."),
});

export const StepJournal = z
  .strictObject({
    appends: z
      .strictObject({ run: z.string(), attempts: z.array(AppendAttempt), is_finished: z.boolean().optional() })
      .describe("The attempts to append a stage since the step last finished."),
    append: z
      .strictObject({ run: z.string(), work: z.array(z.unknown()), version: z.int() })
      .describe("Format 1's only attempt."),
    published: z
      .tuple([z.string().nullable(), z.string(), names])
      .nullable()
      .describe("What the warehouse has: the table's fingerprint, the place and the columns."),
    publishing: z.boolean(),
    held_watermarks: z
      .record(z.string(), z.string().nullable())
      .describe("By column, the literal that its watermark was before a run with --var. Null: its default."),
    created_in_warehouse: z
      .array(z.tuple([z.string(), z.string()]))
      .describe("The warehouse and name of each table that publishing made."),
  })
  .partial()
  .describe("The journal steps/<name>, as any step may use it. Formats and exports add keys of their own.");

export const ExportJournal = z
  .strictObject({
    table: z.string(),
    unfinished: names.describe("Folders to remove if the step is cut short."),
    identity: z
      .tuple([z.unknown(), z.unknown(), z.unknown(), names])
      .nullable()
      .describe("The relation, filters, watermark and columns that were read. Null while a change is under way."),
    content: z
      .tuple([z.string(), z.string().nullable()])
      .describe("The fingerprints of the rows last loaded whole, and of the table after that."),
    saw_all_rows: z.boolean().describe("No row security hid any."),
    read_at: z.string().describe("When the last read began, in UTC."),
    seen: z
      .tuple([z.string().nullable(), z.int().nullable()])
      .describe("The table's id and version after the last write."),
    late_columns: names.describe("Null in some rows only because those were exported without them."),
    misdated: z.tuple([z.string(), z.string()]).describe("The first and last source time that no zone had reached."),
    has_unsound_versions: z.boolean().describe("Some version of the table lacks rows below its own watermark."),
  })
  .partial()
  .describe("What the step of an exported table adds to its journal.");

export const ViewChange = z
  .strictObject({
    view: z.string().describe("Qualified and quoted."),
    replaces: z.string().describe("The fingerprint of the text that it had."),
    properties: z.record(z.string(), z.string()).describe("Those that go with its new text."),
  })
  .describe("A file in view_changes/, while a view gets another query in several statements.");

export const ViewSwap = z
  .strictObject({ name: z.string().describe("Qualified and quoted.") })
  .describe("A file in view_swaps/, while a view takes a table's place, or a table a view's.");
