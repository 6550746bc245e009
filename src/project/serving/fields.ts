/** The keys `grants` and `after`, which an entity, the project and a target all take. */
import { z } from "zod";
import { clientFields, HALF_A_CLIENT, isWholeClient } from "../entra-client.ts";

const plainName = z
  .string()
  .regex(/^(?=\S)\P{Cc}{1,255}(?<=\S)$/u, "this is not a name\nUse up to 255 characters, with no space at either end.");

const privileges = {
  select: z.array(plainName).optional().describe("The groups, users and service principals that may read."),
  modify: z.array(plainName).optional().describe("Those that may also write, on Databricks. A view has no such right."),
};

const afterEntry = z
  .strictObject({
    sql: z.string().min(1).optional().describe("One Spark SQL statement. In an entity it may use {{ target_table }}."),
    refresh: z
      .union([
        z.literal("sql_endpoint"),
        z.strictObject({
          semantic_model: plainName.describe("The name or id of a Power BI semantic model."),
          workspace: plainName.optional().describe("The name or id of its workspace. Default on Fabric: the target's."),
        }),
      ])
      .optional()
      .describe("sql_endpoint, that of a Fabric lakehouse; or a semantic model."),
    ...clientFields,
  })
  .refine(
    ({ sql, refresh }) => !sql !== !refresh,
    "an entry of after has either sql or refresh\nGive each its own - line.",
  )
  .refine(({ sql, client_id }) => !(sql && client_id), "sql runs as the run does\nRemove the service principal.")
  .refine(isWholeClient, HALF_A_CLIENT);

const after = z
  .array(afterEntry)
  .optional()
  .describe("What runs at the end of a run, once a table has changed. It is repeated until it has succeeded.");

/** Of the project and of a target. */
export const sharedServingFields = {
  grants: z
    .strictObject(privileges)
    .optional()
    .describe("Who may use every entity's table, but for exports' tables and the schema bronze."),
  after,
};

export const entityServingFields = {
  grants: z
    .strictObject({
      ...privileges,
      inherit: z.boolean().optional().describe("false leaves out the grants of the project and of the target."),
    })
    .optional()
    .describe("Who may use the entity's table."),
  after,
};

export type WrittenServing = z.output<z.ZodObject<typeof entityServingFields>>;
