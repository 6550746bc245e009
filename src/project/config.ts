/** The schema of lakewright.yml. */
import { z } from "zod";
import { notify } from "../contract/definitions/notify.ts";
import { PLATFORMS, type TargetSchema } from "../platforms/index.ts";
import { name, seconds } from "./fields.ts";
import { sharedServingFields } from "./serving/fields.ts";
import { trigger, variables } from "./target-fields.ts";
import { todoField } from "./todo.ts";

export const PROJECT_FILE = "lakewright.yml";

const targetSchemas = PLATFORMS.map(({ targetSchema }) => targetSchema) as [TargetSchema, ...TargetSchema[]];
const target = z.discriminatedUnion("platform", targetSchemas);

const job = z.strictObject({
  select: z.array(z.string()).min(1).describe("Selectors, as for run -s."),
  exclude: z.array(z.string()).default([]).describe("Selectors to leave out."),
  trigger: trigger.optional().describe("When the job runs by itself."),
});

export const configSchema = z.strictObject({
  name: z
    .string()
    .regex(
      /^[A-Za-z][\w-]{0,39}$/,
      "this is not a valid project name\nUse up to 40 letters, digits, - and _, starting with a letter.",
    )
    .describe("The project's name. Jobs and Fabric notebooks are named after it."),
  models: z
    .union([z.string(), z.array(z.string())])
    .default("models")
    .describe("The folder or folders of definitions."),
  vars: variables.default({}).describe('Variables, read as {{ var("name") }}.'),
  parallelism: z.number().int().min(1).max(256).default(8).describe("How many steps run at once."),
  timeout: seconds.default(3600).describe("Seconds that a step may take."),
  jobs: z.record(name, job).default({}).describe("Selections with triggers of their own."),
  notify: notify.prefault({}).describe("Who is told of rejected files and failed steps."),
  ...sharedServingFields,
  targets: z.record(z.string(), target).default({}).describe("Where the project runs. `local` always exists."),
  todo: todoField,
});

export type Config = z.output<typeof configSchema>;
export type Target = z.output<typeof target> & { name: string };
