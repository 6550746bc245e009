/** `publish`: a copy of a table in a Fabric Warehouse. */
import { z } from "zod";
import { clientFields, HALF_A_CLIENT, isWholeClient } from "./entra-client.ts";
import { columnNames } from "./fields.ts";

export const publishField = z
  .strictObject({
    warehouse: z.string().min(1).describe("The name or id of a warehouse in the target's workspace."),
    table: z
      .string()
      .regex(/^[^.\p{Cc}]{1,128}\.[^.\p{Cc}]{1,128}$/u, "a warehouse table is named schema.table\nWrite dbo.<name>.")
      .optional()
      .describe("The warehouse table, as schema.table. Default: dbo and the name of the lakehouse table."),
    columns: columnNames.optional().describe("The columns to copy. Default: all."),
    adopt: z.boolean().default(false).describe("Allows replacing the rows of a table that Lakewright did not create."),
    ...clientFields,
  })
  .refine(isWholeClient, HALF_A_CLIENT)
  .describe("Copies the table into a Fabric Warehouse after each change. Other targets pass over it.");

export type Publish = z.output<typeof publishField>;
