import { z } from "zod";
import { sharedServingFields } from "./serving/fields.ts";

export const variables = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]));

export const trigger = z
  .strictObject({
    cron: z.string().optional().describe("A five-field cron expression."),
    timezone: z.string().optional().describe("The IANA zone of the cron expression. Default: UTC."),
    file_arrival: z.boolean().optional().describe("Runs when a file lands. On Fabric this is a schedule."),
    every: z.number().int().positive().optional().describe("Minutes between looks for files on Fabric. Default: 15."),
  })
  .refine(
    ({ cron, file_arrival }) => Boolean(cron) !== Boolean(file_arrival),
    'a trigger is either a cron or a file arrival\nWrite { cron: "0 5 * * *" } or { file_arrival: true }.',
  );

export type Trigger = z.output<typeof trigger>;

/** Keys of every target. */
export const targetFields = {
  vars: variables.default({}).describe("Overrides of the project's variables."),
  branch: z.string().optional().describe("Only a clean commit of this branch may be deployed here."),
  schema_prefix: z
    .string()
    .optional()
    .describe("Makes a sandbox: put before every schema that is written. May use {{ branch }} and {{ user }}."),
  ...sharedServingFields,
};
