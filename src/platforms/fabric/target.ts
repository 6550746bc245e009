import { z } from "zod";
import { targetFields, trigger } from "../../project/target-fields.ts";
import type { TargetOf } from "../platform.ts";
import { fabricSchedules, UnschedulableError } from "./trigger-schedules.ts";

/** A value that reads the environment cannot be judged until the target is used. */
const matching = (pattern: RegExp, message: string) =>
  z.string().refine((value) => value.includes("${") || pattern.test(value), message);

export const GUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const FOLDER_NAME = String.raw`(?! )[^~"#.%&*:<>?/\\{|}\n]{1,255}(?<! )`;
const PATH_PART = String.raw`(?!\.\.?(/|$))[\w.-]+`;

const schedulable = trigger.superRefine((value, context) => {
  try {
    if (!JSON.stringify(value).includes("${")) fabricSchedules(value);
  } catch (error) {
    if (!(error instanceof UnschedulableError)) throw error;
    context.addIssue({ code: "custom", path: [error.key], message: `${error.message}\n${error.hint}` });
  }
});

export const fabricTarget = z.strictObject({
  platform: z.literal("fabric").describe("A Microsoft Fabric workspace and one of its lakehouses."),
  workspace: z.string().min(1).describe("The workspace's name or id."),
  lakehouse: matching(
    new RegExp(`^[a-z]\\w{0,122}$|${GUID.source}`, "i"),
    "this is not a lakehouse's name or id\nUse up to 123 letters, digits and _, starting with a letter.",
  ).describe("The lakehouse's name or id. Deploy creates it if it is missing."),
  folder: matching(
    new RegExp(`^${FOLDER_NAME}(/${FOLDER_NAME}){0,8}$`),
    'Fabric does not allow this folder\nWrite up to 9 names with / between them, and none of ~ " # . % & * : < > ? \\ { | }.',
  )
    .optional()
    .describe("The workspace folder for the notebooks. Default: the project's name."),
  files: matching(
    new RegExp(`^Files(/${PATH_PART})*$`),
    "this is not a folder of the lakehouse\nWrite Files, or a path under it such as Files/sales.",
  )
    .default("Files")
    .describe("The root of the landing, bronze and processed folders, in the lakehouse."),
  environment: z
    .string()
    .optional()
    .describe("The name or id of a Fabric environment to run in, such as one that holds JDBC drivers."),
  secrets: matching(
    /^https:\/\/[^/\s]+\/?$/,
    "this is not the URL of a Key Vault\nWrite it like https://sales.vault.azure.net.",
  )
    .optional()
    .describe("The URL of the Key Vault."),
  trigger: schedulable.optional().describe("When the whole project runs by itself."),
  endpoints: z
    .strictObject({
      api: z.string().default("https://api.fabric.microsoft.com/v1").describe("The REST API, with its /v1."),
      onelake: z.string().default("https://onelake.dfs.fabric.microsoft.com").describe("OneLake's DFS endpoint."),
      api_scope: z
        .string()
        .default("https://api.fabric.microsoft.com/.default")
        .describe("The scope of tokens for the REST API."),
      power_bi: z.string().optional().describe("Power BI's REST API. Default: https://api.powerbi.com."),
      login: z
        .string()
        .optional()
        .describe("Where a notebook's service principal signs in. Default: the public Entra."),
    })
    .prefault({})
    .describe("Other addresses, for a sovereign cloud or a private link."),
  ...targetFields,
});

export type FabricTarget = TargetOf<typeof fabricTarget>;
