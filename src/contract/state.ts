/** The files in a target's state folder that one side writes and the other reads. */
import { z } from "zod";
import { LoadedAs } from "./changes.ts";

export const LockFile = z
  .strictObject({
    kind: z.enum(["run", "deploy"]),
    id: z.string(),
    by: z.string(),
    since: z.number().describe("Seconds since 1970, like `expires`."),
    expires: z.number(),
    engine: z.string().nullish().describe("The local engine that runs the holder."),
  })
  .describe("lease/<id>-<random>.json, one for each that holds the target or is trying to.");
export type LockFile = z.infer<typeof LockFile>;

export const LiveDeployment = z
  .strictObject({
    format: z.int(),
    contract: z.int().optional().describe("The CONTRACT_VERSION of the notebooks. Without it, 1."),
    run_options: z.array(z.string()).optional().describe("Those of LATER_RUN_OPTIONS that the notebooks heed."),
    state: z.enum(["complete", "deploying"]),
    deployment: z.string(),
    fingerprint: z.string().describe("Of all the items, whatever the commit."),
    rendering: z.string().describe("Of the rendered notebooks, whatever the target."),
    commit: z.string().nullable().describe("The full id."),
    dirty: z.boolean().describe("Whether the files differed from that commit."),
    by: z.string(),
    at: z.string(),
  })
  .describe("live.json, which a run checks before it starts. It is written before the first item and after the last.");
export type LiveDeployment = z.infer<typeof LiveDeployment>;

// Spark owns these shapes, and may add keys to them.
export const SparkArray = z.object({
  type: z.literal("array"),
  get elementType() {
    return SparkType;
  },
  containsNull: z.boolean(),
});

export const SparkMap = z.object({
  type: z.literal("map"),
  get keyType() {
    return SparkType;
  },
  get valueType() {
    return SparkType;
  },
  valueContainsNull: z.boolean(),
});

export const SparkField = z.object({
  name: z.string(),
  get type() {
    return SparkType;
  },
  nullable: z.boolean(),
  metadata: z.object({ comment: z.string().optional() }).optional(),
});

export const SparkStruct = z.object({
  type: z.literal("struct"),
  get fields(): z.ZodArray<typeof SparkField> {
    return z.array(SparkField);
  },
  loaded_as: LoadedAs.optional().describe("Lakewright's own addition to a table's schema."),
});
export type SparkStruct = z.infer<typeof SparkStruct>;

export const SparkType: z.ZodUnion<[z.ZodString, typeof SparkArray, typeof SparkMap, typeof SparkStruct]> = z.union([
  z.string(),
  SparkArray,
  SparkMap,
  SparkStruct,
]);
export type SparkType = z.infer<typeof SparkType>;

export const TableShapes = z
  .record(z.string(), SparkStruct.nullable())
  .describe("columns.json: by `schema.table`, its schema as Spark gives it, or null for a table that is missing.");
export type TableShapes = z.infer<typeof TableShapes>;
