import { z } from "zod";
import { targetFields } from "../../project/target-fields.ts";
import type { TargetOf } from "../platform.ts";
import { DEFAULT_RENDERING, IMITATIONS, type Imitated } from "./imitations.ts";

export const LOCAL_CATALOG = "spark_catalog";

export const localTarget = z.strictObject({
  platform: z.literal("local").describe("Spark on this machine."),
  files: z.string().default("files").describe("The root of the landing, bronze and processed folders."),
  home: z.string().default(".lakewright/local").describe("Where the tables and the catalog are kept."),
  notebooks: z
    .enum(Object.keys(IMITATIONS) as Imitated[])
    .default(DEFAULT_RENDERING)
    .describe("Which rendering to execute."),
  spark: z
    .literal(["4.1", "3.5", 4.1, 3.5])
    .transform((version) => String(version) as "4.1" | "3.5")
    .prefault("4.1")
    .describe("The Spark version to run on."),
  ...targetFields,
});

export type LocalTarget = TargetOf<typeof localTarget>;
