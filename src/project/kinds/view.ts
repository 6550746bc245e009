/** A table with `load: view`: its stage's query under the table's name. */
import { z } from "zod";
import type { Definition } from "../entity.ts";
import { loadFields } from "../fields.ts";
import { defineStaged, type StagedEntity, type stagedFields } from "./staged.ts";

const [namedLoads, replaceBy] = loadFields.load.unwrap().options;

export const loadOrView = z
  .union([z.enum([...namedLoads.options, "view"]), replaceBy])
  .describe("How rows enter the table, or view to store none. Default: merge with keys, replace without.");

type Input = Omit<z.output<z.ZodObject<typeof stagedFields>>, "load">;

/** Any other key is about stored rows. */
const VIEW_KEYS = new Set(
  "kind todo description tags depends_on timeout table load keys adopt full_refresh stage checks columns properties grants after".split(
    " ",
  ),
);
const AS_TABLE = "Remove it, or choose another load.";

export function defineView(input: Input, definition: Definition): StagedEntity {
  const { fault, report, source } = definition;
  const written = source.value as { columns?: Record<string, unknown> };
  const needless = Object.keys(written).filter((key) => key in input && !VIEW_KEYS.has(key));
  const rules = Object.entries(input.columns).flatMap(([name, said]) =>
    Object.keys(typeof said === "string" ? {} : (written.columns?.[name] ?? {})).map((key) => ["columns", name, key]),
  );
  const caps = input.checks.flatMap((check, index) => (check.max_deleted ? [["checks", index, "max_deleted"]] : []));
  for (const path of [...needless.map((key) => [key]), ...rules, ...caps]) {
    if (path.at(-1) !== "description" && path.at(-1) !== "personal")
      fault(path, `a view stores no rows, so it takes no ${path.at(-1)}`, AS_TABLE);
  }

  // An append brings no fault of its own, where a replace would speak of a watermark in its own words.
  const view = defineStaged({ ...input, load: "append" }, definition);
  const { stage, load } = view;
  const isFaulty = stage.form === "none" && (input.stage !== undefined || definition.siblings.length > 0);
  if (stage.form !== "query") {
    const hint = `Write a plain SELECT in ${definition.name}.sql, or choose another load.`;
    if (!isFaulty) fault(["load"], "a view needs a query for its stage", hint);
  } else if (stage.query.watermarkAt) {
    report(stage.query.watermarkAt, "a view stores no rows, so it has no watermark", AS_TABLE);
  } else if (stage.query.reads.some(({ name }) => name === load.table)) {
    fault(["load"], `a view cannot read itself, and the stage reads ${load.table}`, "Choose another load.");
  }
  return { ...view, load: { ...load, mode: "replace" } };
}
