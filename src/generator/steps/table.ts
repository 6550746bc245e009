import type { StagedEntity } from "../../project/kinds/staged.ts";
import type { Check } from "../../project/models/checks.ts";
import { expansionsOf } from "../../project/sql/read-sql.ts";
import { watermarkFilter } from "../../project/sql/watermark-filter.ts";
import { plural } from "../../wording.ts";
import { Call, Code, literal, unlessBare, unlessEmpty } from "../python.ts";
import { sqlExpression } from "../sql-to-python.ts";
import { renderTemplate } from "../templates.ts";
import { withPublish } from "./publish.ts";
import { type StageSource, stageSource } from "./stage.ts";
import { declareLoad, describeLoad, type StepSource, targetCall } from "./step-code.ts";

/** How a dimension's or a fact's step differs from a plain table's. */
export interface Variant {
  stage?: StageSource;
  template?: string;
  context?: object;
  /** The runtime's function that renames its stored columns. */
  rename?: string;
  /** What follows "then" in the summary. */
  does?: string;
  declare?: Record<string, unknown>;
}

export function tableStep(entity: StagedEntity, variant: Variant = {}): StepSource {
  const { load, checks } = entity;
  const stage = variant.stage ?? stageSource(entity);
  const checked = checks.length > 0 || load.adopt;
  const repeatable = stage.repeatable && load.mode !== "append" && conditionsRepeat(entity);
  const readsOnlyTables = stage.repeatable || ("query" in entity.stage && entity.stage.query.readsOnlyTables);
  return withPublish(entity, {
    summary: `${stage.summary}${describeChecks(checks)}, then ${variant.does ?? describeLoad(load)}.`,
    body: renderTemplate(variant.template ?? "steps/table.py.njk", {
      stage: renameFirst(entity, variant.rename) + stage.code,
      target: targetWithProperties(entity),
      checks: checks.map(checkCall),
      checked,
      ...variant.context,
    }),
    runtimes: checked || variant.stage || variant.template ? ["model"] : [],
    repeatable,
    hints: { past_watermark: stage.repeatable ? pastWatermark(entity) : undefined },
    declare: {
      ...declareLoad(load),
      reads_only_tables: (readsOnlyTables && !repeatable) || undefined,
      ...variant.declare,
    },
    notebooks: stage.notebooks,
  });
}

/** A stage that may read its own table finds the new names there. Any other is checked before a column is renamed. */
function renameFirst({ load, stage, reads, tableProperties }: StagedEntity, rename = "rename_columns"): string {
  const hasWatermark = "query" in stage && expansionsOf(stage).some(({ query }) => query.watermarkAt);
  const readsItself = stage.form === "notebook" || hasWatermark || reads.some(({ name }) => name === load.table);
  if (!readsItself || Object.keys(load.changes?.was ?? {}).length === 0) return "";
  const target = targetCall(load, { properties: unlessBare(tableProperties.properties) });
  return `${renderTemplate("steps/rename.py.njk", { call: new Call(rename, {}, [new Code("step"), target]) })}\n`;
}

/** How the stage compares with its watermark, where to load some of its rows again would change and tell nothing. */
function pastWatermark(entity: StagedEntity): string | undefined {
  const { stage, load, checks, reads } = entity;
  if (stage.form !== "query" || stage.increment || reads.some(({ name }) => name === load.table)) return undefined;
  const hasMembers = "surrogateKey" in entity && (entity.surrogateKey || ("history" in entity && entity.history));
  if (hasMembers || load.onUpdate || load.deleteWhen || load.deletes === "missing") return undefined;
  if (!conditionsRepeat(entity) || checks.some(({ rule }) => rule === "row_count" || rule === "no_rows"))
    return undefined;
  const comparison = watermarkFilter(stage.query.parts);
  const appendsOnce = load.mode === "append" && comparison === ">" && load.orderBy.length === 0;
  return load.mode === "merge" || appendsOnce ? comparison : undefined;
}

export const describeChecks = (checks: Check[]): string =>
  checks.length > 0 ? `, makes ${plural(checks.length, "check")}` : "";

/** False where a condition may read the clock, say, and so give another answer while the inputs stay as they are. */
export function conditionsRepeat({ checks, load }: Pick<StagedEntity, "checks" | "load">): boolean {
  return (
    load.deleteWhen?.repeatable !== false &&
    checks.every((check) => (!("query" in check) || check.query.repeatable) && check.where?.query.repeatable !== false)
  );
}

export function targetWithProperties(entity: Pick<StagedEntity, "load" | "tableProperties" | "description">): Call {
  const { load, tableProperties, description } = entity;
  return targetCall(load, {
    description,
    comments: unlessBare(tableProperties.comments),
    cluster_by: unlessEmpty(tableProperties.clusterBy),
    partition_by: unlessEmpty(tableProperties.partitionBy),
    properties: unlessBare(tableProperties.properties),
  });
}

export function checkCall(check: Check): Call {
  const { rule, where, severity } = check;
  const filter = where && { where: where.condition, where_sql: unlessAsWritten(where) };
  return new Call(
    "Check",
    { ...checkArguments(check), ...filter, severity: severity === "warn" ? "warn" : undefined },
    [rule],
  );
}

function unlessAsWritten({ condition, query }: NonNullable<Check["where"]>): Code | undefined {
  const sql = sqlExpression(query.parts);
  return sql.source === literal(condition) ? undefined : sql;
}

function checkArguments(check: Check): Record<string, unknown> {
  switch (check.rule) {
    case "not_null":
      return { columns: [check.column] };
    case "unique":
      return { columns: check.columns };
    case "accepted":
      return { columns: [check.column], values: check.values };
    case "references":
      return { columns: Object.values(check.match), table: check.table, their_columns: Object.keys(check.match) };
    case "expect":
    case "no_rows":
      return { condition: check.condition, sql: unlessAsWritten(check) };
    case "row_count":
      return { least: check.min, most: check.max };
    case "max_deleted":
      return { most: check.percent };
  }
}
