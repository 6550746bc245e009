import { z } from "zod";
import { secret } from "../../contract/definitions/secret.ts";
import { columnNames, commonFields, name, seconds, tableName } from "../fields.ts";
import { freshnessField } from "../freshness.ts";
import { onlySecret } from "../secrets.ts";

/** Its message does not repeat what was written in place of the secret. */
const sourceName = z
  .string()
  .regex(/^[^\p{Cc}]+$/u, "this is not the name of a table\nWrite Schema.Table or Schema.*.");
const column = z.string().min(1);
const retries = z.number().int().min(0).max(10);
const rowSecurity = z.enum(["allow", "refuse"]).optional();

export const exportedTable = z.strictObject({
  name: sourceName.describe("Schema.Table, or a pattern with *. With query, any name."),
  table: tableName.optional().describe("The name to read it by. Default: bronze.<schema>_<table>."),
  keys: columnNames.optional().describe("The columns that identify a row. With keys, rows are merged."),
  watermark: column.optional().describe("A time or number that grows with each change. Only newer rows are read."),
  lookback: z
    .union([
      z
        .string()
        .regex(/^\d{1,6}\s?[smhd]$/, "this is not a length of time\nWrite a number and s, m, h or d, as in 2h."),
      z.number().int().positive(),
    ])
    .optional()
    .describe("How far below the watermark to read again, for late commits: 2h, or a number for a numeric one."),
  deletes: z
    .enum(["ignore", "missing"])
    .default("ignore")
    .describe("missing deletes the rows whose keys the source no longer has."),
  allow_empty: z
    .boolean()
    .optional()
    .describe("Lets deletes: missing empty the table when the source shows no rows. Default: the export's."),
  row_security: rowSecurity.describe("Whether to read through a policy of PostgreSQL. Default: the export's."),
  columns: columnNames.optional().describe("The columns to export. Default: all."),
  personal: columnNames.optional().describe("Columns whose values are masked in samples and messages, downstream too."),
  rename: z
    .record(column, column)
    .optional()
    .describe("Other names for columns in the lake. The other settings use the source's names."),
  types: z
    .record(
      column,
      z
        .string()
        .regex(
          /^(string|decimal\(\d\d?, ?\d\d?\))$/,
          'a column can be made string or decimal(p,s)\nInside { }, put a decimal in quotes: "decimal(20,4)".',
        ),
    )
    .optional()
    .describe("Columns to read as string or as decimal(p,s). A value that does not fit fails the step."),
  where: z.string().min(1).optional().describe("A condition in the source's SQL."),
  query: z.string().min(1).optional().describe("A SELECT in the source's SQL, in place of a table."),
  split_by: column.optional().describe("The column to split on. Default: the primary key or an indexed column."),
  partitions: z.number().int().min(1).max(64).optional().describe("Parts to read at once. Default: by size."),
  timeout: seconds.optional().describe("Seconds that this table may take. Default: the export's."),
  retries: retries.optional().describe("Further tries after a lost connection. Default: the export's."),
  adopt: z.boolean().default(false).describe("Allows writing a table that Lakewright did not create."),
  full_refresh: z.boolean().optional().describe("false makes --full-refresh pass over this table."),
});

/** Where neither the export nor the platform says otherwise. */
export const USUAL_TIMESTAMPS = "local" as const;

export const exportSchema = z.strictObject({
  ...commonFields,
  url: z.union([z.string(), secret]).describe("A JDBC URL for SQL Server, PostgreSQL, MySQL, MariaDB or Derby."),
  user: z.union([z.string(), secret]).optional().describe("The login."),
  password: onlySecret.optional().describe("The login's password."),
  access_token: onlySecret.optional().describe("An Entra access token for Azure SQL, in place of a login."),
  entra: z
    .strictObject({
      tenant_id: z.string().min(1).describe("The Entra tenant."),
      client_id: z.string().min(1).describe("The service principal's application id."),
      client_secret: onlySecret.describe("The service principal's secret."),
    })
    .optional()
    .describe("A service principal that signs in to Azure SQL, in place of a login."),
  driver: z.string().min(1).optional().describe("The JDBC driver's class. Default: the usual one for the URL."),
  options: z
    .record(z.string(), z.union([z.string(), z.number(), z.boolean(), secret]))
    .default({})
    .describe("Further properties for the driver or for Spark's JDBC reader, such as fetchsize."),
  seed: z
    .string()
    .min(1)
    .optional()
    .describe("For jdbc:derby:memory: a SQL script under the files root that fills the database on each run."),
  max_connections: z.number().int().min(1).max(64).default(4).describe("The most connections open at once, in all."),
  retries: retries.default(2).describe("Further tries for each table after a lost connection."),
  schema: name.default("bronze").describe("The schema of the tables that name no `table`."),
  store: z
    .enum(["delta", "parquet"])
    .optional()
    .describe(
      "Without keys or watermark, a table is a view of its Parquet, or a Delta copy. Default: what it is, else a view; on Fabric, delta.",
    ),
  timestamps: z
    .enum(["local", "utc"])
    .optional()
    .describe(
      "A timestamp without a zone becomes timestamp_ntz (local), or a timestamp read as UTC (utc). Default: local; on Fabric, utc for new tables.",
    ),
  allow_empty: z
    .boolean()
    .default(false)
    .describe("Lets deletes: missing empty a table when the source shows no rows."),
  row_security: rowSecurity.describe(
    "Whether to read through a row-level security policy of PostgreSQL. Default: refuse one that comes after the first export.",
  ),
  freshness: freshnessField,
  tables: z
    .array(z.union([sourceName, exportedTable]))
    .min(1)
    .describe("The tables to export: Schema.Table, Schema.* or a map of settings."),
  exclude: z.array(sourceName).default([]).describe("Tables or patterns to leave out of what a pattern finds."),
});

export type ExportInput = z.output<typeof exportSchema>;
