import { z } from "zod";
import { targetFields, trigger } from "../../project/target-fields.ts";
import type { TargetOf } from "../platform.ts";

export const VOLUME_PATH = /^\/Volumes(\/(?!\.\.?(\/|$))[^/]+){3,}\/?$/;
export const WORKSPACE_PATH = /^(?!\/Workspace\/?$)(\/(?!\.\.?(\/|$))[^/]+)+\/?$/;
export const VOLUME_HINT = "Write /Volumes/<catalog>/<schema>/<volume>, and a folder after it if you like.";
export const WORKSPACE_HINT = "Write an absolute folder, such as /Workspace/Data/sales.";

/** Its Spark Connect client is the one that the tests use. */
export const DEFAULT_ENVIRONMENT_VERSION = 5;

/** A value that reads the environment is checked when the target is used. */
const shaped = (shape: RegExp, message: string) =>
  z.string().refine((text) => text.includes("${") || shape.test(text), message);

export const databricksTarget = z.strictObject({
  platform: z.literal("databricks").describe("A Databricks workspace with Unity Catalog."),
  host: z.string().optional().describe("The workspace URL. Default: DATABRICKS_HOST, or the profile's."),
  profile: z.string().optional().describe("The profile of ~/.databrickscfg to sign in with."),
  catalog: z.string().min(1).describe("The Unity Catalog catalog that holds the tables."),
  files: shaped(VOLUME_PATH, `this is not a path in a volume\n${VOLUME_HINT}`).describe(
    "The root of the landing, bronze and processed folders, in a volume.",
  ),
  folder: shaped(WORKSPACE_PATH, `this is not a workspace folder\n${WORKSPACE_HINT}`)
    .optional()
    .describe("The workspace folder for the notebooks. Default: /Workspace/Shared/lakewright/<project>/<catalog>."),
  compute: z
    .union([
      z.literal("serverless"),
      z.strictObject({ cluster_id: z.string().describe("The id of an existing cluster.") }),
      z.strictObject({
        new_cluster: z.record(z.string(), z.unknown()).describe("A job cluster, in the Jobs API's own keys."),
      }),
    ])
    .default("serverless")
    .describe("Where jobs run."),
  environment_version: z
    .union([z.int().min(1), shaped(/^[1-9]\d*$/, "this is not an environment version\nWrite a number, such as 5.")])
    .optional()
    .describe(
      `The version of the serverless environment, which fixes Python and its packages. Default: ${DEFAULT_ENVIRONMENT_VERSION}.`,
    ),
  warehouse_id: z
    .string()
    .optional()
    .describe("The SQL warehouse for query and status. Default: DATABRICKS_WAREHOUSE_ID, or the profile's."),
  secrets: z.string().optional().describe("The secret scope."),
  trigger: trigger.optional().describe("When the whole project runs by itself."),
  endpoints: z
    .strictObject({
      login: z.string().optional().describe("Microsoft Entra's URL. Default: that of the workspace's Azure cloud."),
      power_bi: z.string().optional().describe("Power BI's REST API. Default: https://api.powerbi.com."),
    })
    .optional()
    .describe("Addresses that differ in a sovereign cloud."),
  declare_keys: z
    .boolean()
    .optional()
    .describe("false declares no primary or foreign key in Unity Catalog, and takes off those that Lakewright did."),
  ...targetFields,
});

export type DatabricksTarget = TargetOf<typeof databricksTarget>;
