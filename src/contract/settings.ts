/** What a run is told: the settings notebook that a deploy writes, and the options of one run. */
import { z } from "zod";
import { ActionName, type ActionRequest } from "./actions.ts";
import { notify } from "./definitions/notify.ts";
import { VariableValues } from "./results.ts";
import { ServedTarget } from "./serving.ts";

export const NotifySettings = notify;

export const PlatformDetails = z
  .strictObject({
    engine: z.string().describe("Local: the id of the engine."),
    workspace_id: z.string().describe("Fabric, like all that follow."),
    lakehouse_id: z.string(),
    lakehouse_name: z.string(),
    sql_endpoint_id: z.string(),
    api: z.string(),
    authority: z.string().describe("Where a service principal signs in. On Databricks too, like the next."),
    power_bi: z.string(),
  })
  .partial()
  .describe("What only one platform needs.");

export const DeployedSettings = z
  .strictObject({
    lakewright: z
      .string()
      .optional()
      .describe("The version that rendered the notebooks. After an upgrade no step counts as unchanged."),
    project: z.string(),
    target: z.string(),
    platform: z.string(),
    catalog_name: z.string(),
    files_root: z.string().describe("As Spark and the platform's file utilities name it."),
    state_folder: z.string().describe("Under the files root: the lock, the results of runs and the deployment record."),
    notebook_folder: z.string().describe("The absolute workspace folder of the notebooks, on Databricks."),
    schema_prefix: z.string(),
    secrets: z.string().describe("The secret scope, or the Key Vault's URL."),
    vars: VariableValues,
    parallelism: z.int(),
    timeout: z.number(),
    jobs: z.record(z.string(), z.array(z.string())).describe("The entities that each job selects."),
    notify: NotifySettings,
    deployment: z.string().describe("Identifies what is deployed. When set, a run starts only if live.json agrees."),
    commit: z.string().nullable(),
    platform_details: PlatformDetails,
    served: ServedTarget.optional(),
  })
  .describe("LAKEWRIGHT_SETTINGS, in the one notebook that differs between targets.");
export type DeployedSettings = z.infer<typeof DeployedSettings>;

export const DeferredTarget = z
  .strictObject({
    workspace: z.string().optional().describe("Only where it is not the run's own."),
    catalog_name: z.string(),
    schema_prefix: z.string(),
  })
  .describe("Where the tables of unselected entities are read.");
export type DeferredTarget = z.infer<typeof DeferredTarget>;

export const RunRequest = z
  .strictObject({
    run_id: z.string(),
    select: z.array(z.string()).nullable().describe("Null selects every entity."),
    full_refresh: z.boolean(),
    force: z.boolean(),
    var_overrides: VariableValues.describe("Values for some of `vars`, each of the same type."),
    requeue: z.boolean().describe("Formats try their quarantined rows again."),
    started_by: z.string(),
    wait_seconds: z.number().describe("How long to wait for a target that is held. The command line does not wait."),
    defer: DeferredTarget.nullable(),
    clock: z.string().nullable().describe("A fixed time of the run, in ISO 8601."),
    action: z.union([ActionName, z.literal("")]).describe("Work other than the graph, such as a rollback."),
    arguments: z.record(z.string(), z.unknown()).describe("Those that the action takes."),
  })
  .partial()
  .describe("The orchestrator's parameter `overrides`, as JSON. It may also replace any deployed setting.");
export type RunRequest = z.infer<typeof RunRequest>;

/** A request in which each action has its own arguments. */
export type Overrides = Partial<DeployedSettings> &
  Omit<RunRequest, "action" | "arguments"> &
  (ActionRequest | { action?: undefined });
