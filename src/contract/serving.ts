/** What makes a loaded table ready for its readers: grants, keys, tags, and what runs after a change. */
import { z } from "zod";

const names = z.array(z.string());
const byTable = <T extends z.ZodType>(value: T) => z.record(z.string(), value);

export const EntraClient = z.strictObject({
  tenant_id: z.string(),
  client_id: z.string(),
  secret: z.string().describe("The name of the secret, not its value."),
});
export type EntraClient = z.infer<typeof EntraClient>;

export const SqlHole = z.strictObject({
  of: z.enum(["own_table", "other_table", "catalog", "var"]),
  name: z.string().describe('A table\'s may hold {{ var("name") }}.'),
  place: z.enum(["code", "string", "name"]).describe("On its own, inside a string literal, or as part of a name."),
});
export type SqlHole = z.infer<typeof SqlHole>;

export const AfterAction = z
  .strictObject({
    does: z.enum(["sql", "sql_endpoint", "semantic_model"]),
    file: z.string().describe("Where it was written."),
    sql: z.array(z.union([z.string(), SqlHole])).optional(),
    model: z.string().optional(),
    workspace: z.string().optional().describe("That of the model. Default: the target's."),
    client: EntraClient.optional(),
  })
  .describe("One entry of `after`.");
export type AfterAction = z.infer<typeof AfterAction>;

export const Grantees = z.record(z.string(), names).describe("By privilege, such as SELECT, who is to have it.");
export type Grantees = z.infer<typeof Grantees>;

export const PublishedTo = z.strictObject({ warehouse: z.string(), table: z.string(), client: EntraClient.optional() });

export const ServedEntity = z
  .strictObject({
    grants: Grantees,
    inherits_grants: z.boolean().describe("Whether it also gets those of the settings. Default: true."),
    adopted: names.describe("The tables that count as the entity's though Lakewright did not create them."),
    published: PublishedTo,
    after: z.array(AfterAction),
    primary_key: names.describe("Only columns that no load leaves null."),
    foreign_keys: z.record(z.string(), z.tuple([z.string(), z.string()])).describe("By column: a table and its key."),
    personal: byTable(names),
  })
  .partial()
  .describe("In a step's declaration, and no part of its hash: a change here loads nothing again.");
export type ServedEntity = z.infer<typeof ServedEntity>;

export const ServedTarget = z
  .strictObject({ grants: Grantees, after: z.array(AfterAction), declares_keys: z.boolean() })
  .partial()
  .describe("In the settings: what the project file and the target say for all entities.");
export type ServedTarget = z.infer<typeof ServedTarget>;

export const ServedMemory = z
  .strictObject({
    grants: byTable(z.string()),
    keys: byTable(z.string()),
    not_null: byTable(z.string()),
    tags: byTable(z.string()),
    killed_runs: names.describe("Those that have been made up for."),
  })
  .describe("By table, the fingerprint of what was last put in place. An empty one has it looked at again.");

export const GivenToTable = z
  .strictObject({
    grants: z.array(z.tuple([z.string(), z.string()])).describe("Each a principal and a privilege."),
    not_null: names.describe("The columns that Lakewright has ever made NOT NULL."),
  })
  .partial();

export const GivenByLakewright = z
  .record(z.string(), GivenToTable)
  .describe("The journal given: by table, what Lakewright may take back. It is saved before it is given.");

export const AfterProgress = z.strictObject({
  seen: byTable(z.string()).describe("The fingerprints of its tables when it last succeeded."),
  state: z.enum(["done", "owed", "held"]).describe("held: a failed step kept it from being tried."),
});

export const AfterJournal = z
  .record(z.string(), AfterProgress)
  .describe("The journal after: by the fingerprint of an entry of `after`.");
