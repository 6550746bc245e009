/** The keys of a format's definition. */

import { z } from "zod";
import { address } from "../../contract/definitions/notify.ts";
import { columnFields, commonFields, loadFields, tableName } from "../fields.ts";
import { freshnessField } from "../freshness.ts";
import { checksField } from "../models/checks.ts";
import { layoutFields } from "../models/table-properties.ts";
import { knownZone } from "../time-zone.ts";
import { type Dialect, scalar } from "./file-types/file-type.ts";
import { positions } from "./file-types/fixed.ts";
import { DEFAULT_FILE_TYPE, FILE_TYPE_NAMES, FILE_TYPES, type FileTypeName } from "./file-types/index.ts";

const fileTypes = Object.values(FILE_TYPES);
const bound = z.union([z.string(), z.number()]);

const timezone = z.string().refine((timeZone) => {
  const known = knownZone(timeZone);
  if (!known) return false;
  const onlyCaseDiffers = known !== timeZone && known.toLowerCase() === timeZone.toLowerCase();
  return !onlyCaseDiffers && (timeZone === "UTC" || timeZone.includes("/"));
}, "this is not a time zone\nUse UTC or an IANA name such as Europe/Berlin.");

export const columnDetails = z.strictObject({
  type: z.string().describe("A Spark SQL type, such as string, bigint, decimal(18,2), date or timestamp."),
  ...columnFields,
  header: bound.optional().describe("The file's name for the column. Default: the column's own."),
  path: z.string().min(1).optional().describe("In JSON, a nested field, such as address.city."),
  format: z
    .string()
    .min(1)
    .optional()
    .describe(
      "A date pattern such as dd/MM/yyyy, or unix_seconds, unix_millis or excel_serial; percent for a number; " +
        "true and false as in Y/N; or json to keep nested JSON as text.",
    ),
  null_values: z.array(scalar).optional().describe("Texts that mean null in this column, in place of the format's."),
  fraction: z.literal("cut").optional().describe("cut drops a timestamp's digits past the microsecond."),
  century_from: z
    .number()
    .refine(
      (year) => Number.isInteger(year) && year >= 1000 && year <= 9900,
      "this must be a year from 1000 to 9900\nWrite the earliest year that the column can hold, such as 1930.",
    )
    .optional()
    .describe("The earliest year that yy can mean, as in 1930. Default: below 50 is 20yy, and any other is a problem."),
  timezone: timezone.optional().describe("The zone of timestamps that name none. Default: the format's."),
  optional: z.boolean().default(false).describe("The column may be absent from a file, and is then null."),
  nullable: z.boolean().default(true).describe("false refuses an empty value. Keys may never be empty."),
  accepted: z.array(scalar).min(1).optional().describe("The only values allowed."),
  min: bound.optional().describe("The least number, date or timestamp allowed."),
  max: bound.optional().describe("The greatest number, date or timestamp allowed."),
  pattern: z.string().optional().describe("A regular expression that the whole of a text must match."),
  max_length: z.number().int().positive().optional().describe("The most characters that a text may have."),
});

/** The keys that some file type adds to a column. */
const columnOptions: Record<never, never> = Object.assign({}, ...fileTypes.map((type) => type.columnOptions));

/** A section for each file type, under its name. */
const dialects = Object.fromEntries(
  FILE_TYPE_NAMES.map((name) => {
    const { dialect } = FILE_TYPES[name];
    return [name, dialect.optional().describe(dialect.description ?? "")];
  }),
) as Record<FileTypeName, z.ZodOptional<z.ZodType<Dialect>>>;

const share = z
  .string()
  .regex(/^(100|\d{1,2}(\.\d+)?) ?%$/, "this is not a share of the rows\nWrite a percentage, such as 1%.");

const columns = z
  .record(z.string(), z.union([z.string(), columnDetails.extend(columnOptions)]))
  .describe("Each column's type, or a map with its type and rules.");

const extraColumns = z.enum(["reject", "ignore"]);

/** Keys of a format that loads one table, and of each part. */
export const tableFields = {
  ...loadFields,
  checks: checksField.describe("Checks on each file's rows. If one fails, nothing is loaded and the files wait."),
  ...layoutFields,
};

const partSchema = z.strictObject({
  description: commonFields.description,
  tags: commonFields.tags,
  grants: commonFields.grants.describe("Who may use the part's table. Default: the format's."),
  after: commonFields.after.describe("What runs once the part's table has changed. Default: the format's."),
  when: z
    .strictObject({
      at: positions.describe(
        "Where a line says its type: the first and last position, as in 16-18; in CSV, the field's number.",
      ),
      is: z.union([scalar, z.array(scalar).min(1)]).describe("What the part's records say there, or a list of such."),
    })
    .optional()
    .describe("Which records are the part's, in a CSV or fixed-width file."),
  ...tableFields,
  columns,
  ...dialects,
  extra_columns: extraColumns.optional().describe("Default: the format's."),
});

export const formatSchema = z.strictObject({
  ...commonFields,
  ...tableFields,
  files: z
    .string()
    .optional()
    .describe("Which files, under the files root: * ? ** and {column}. Default: landing/<name>*."),
  type: z
    .enum(FILE_TYPE_NAMES)
    .default(DEFAULT_FILE_TYPE)
    .describe(`${fileTypes.map(({ summary }) => summary).join(", or ")}.`),
  columns: columns.optional().describe(`${columns.description} Required, unless there are parts.`),
  parts: z
    .record(z.string(), partSchema)
    .optional()
    .describe("For a file that holds several tables. Each part is an entity, and loads silver.<part>."),
  ...dialects,
  timezone: timezone.optional().describe("The zone of timestamps that name none. Default: UTC."),
  repeated_time: z
    .enum(["earlier", "later"])
    .optional()
    .describe("Which is meant by a local time that occurs twice, as clocks go back. Default: it is a problem."),
  file_order: z.array(z.string()).min(1).optional().describe("Columns from the path that put the files in order."),
  settle: z
    .union([
      z.literal(0),
      z.string().regex(/^\d{1,6}[smhd]$/, "this is not a length of time\nWrite it like 30s, 5m or 2h."),
    ])
    .optional()
    .describe("A file that changed more lately than this waits, as in 5m. Default: 30s in a workspace, none locally."),
  resend: z
    .enum(["append", "replace"])
    .optional()
    .describe(
      "In an append, what a new file under a loaded one's name does: append (the default), or replace its rows.",
    ),
  extra_columns: extraColumns.default("reject").describe("What a column that is not listed does."),
  bad_rows: z
    .union([
      z.literal("reject_file"),
      z.strictObject({
        quarantine: share.describe("The greatest share of a file's rows that may be set aside."),
        table: tableName.optional().describe("Where they are kept. Default: <table>_quarantine."),
      }),
    ])
    .default("reject_file")
    .describe("reject_file, or { quarantine: 1% } to load the rest, up to that share."),
  on_reject: z
    .enum(["continue", "stop"])
    .default("continue")
    .describe("stop: in a run that rejects a file, all that is downstream is skipped."),
  freshness: freshnessField,
  notify: z.array(address).default([]).describe("Who else is mailed about this format's rejected files and failures."),
  shortcut: z
    .strictObject({
      location: z.url().describe("The storage account, such as https://account.dfs.core.windows.net."),
      subpath: z.string().min(1).describe("The container and folder, such as /drop/customers."),
      connection_id: z.string().min(1).describe("The id of the Fabric connection to the account."),
    })
    .optional()
    .describe("On Fabric, an ADLS shortcut that a deploy creates at the format's landing folder."),
});

export type WrittenFormat = z.output<typeof formatSchema>;
export type PartInput = z.output<typeof partSchema>;
/** Of a format without parts, or of a part with its format's keys filled in. */
export type FormatInput = WrittenFormat & Pick<PartInput, "columns">;
export type ColumnInput = z.output<typeof columnDetails>;
