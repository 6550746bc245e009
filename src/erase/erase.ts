import { randomBytes } from "node:crypto";
import type { ActionOutput } from "../contract/actions.ts";
import type { ErasureRegister, Remainder, Removal } from "../contract/erasures.ts";
import { LakewrightError, UsageError } from "../errors.ts";
import { writerOf } from "../generator/stage-sql.ts";
import { readJson } from "../lock/holders.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { sqlType } from "../project/spark-types.ts";
import { type FollowOptions, orchestrate } from "../run/orchestrator.ts";
import { sayIfStale } from "../run/stale-notice.ts";
import type { Column } from "../verify/deep/scratch-catalog.ts";
import { columnGraph } from "../verify/lineage/column-graph.ts";
import { tablesOnTarget } from "../verify/table-plan/stored-tables.ts";
import { type ErasurePlan, planErasure } from "./plan-erasure.ts";
import { sourceEntity } from "./sources.ts";

export interface Erasure {
  entity: string;
  /** The key's columns. */
  columns: string[];
  /** The key, salted and hashed, as the target's register has it. */
  digest: string;
  /** The run that erased. Null in a plan. */
  run: string | null;
  removed: Removal[];
  remaining: Remainder[];
}

export interface EraseOptions extends TargetOptions, FollowOptions {
  /** A format, a part, an export, or one of an export's tables as `export.Schema.Table`. */
  entity: string;
  /** By column, the value that identifies the person. */
  key: Record<string, string | number | bigint>;
  /** Sees what will be done before it is. Throw to stop. */
  approve?: ((plan: Erasure) => Promise<void> | void) | undefined;
}

/** Removes a person from a format or export and from all that is downstream, and keeps them out of later loads. */
export async function erase(project: Project, options: EraseOptions): Promise<Erasure> {
  const key = keyAsText(options.key);
  sourceEntity(project, options.entity);
  return withWorkspace(project, options, async (workspace) => {
    await sayIfStale(project, workspace, options.say);
    const salt = await saltOf(workspace, stateFolder(project, workspace.target));
    const exported = await exportedColumns(project, workspace);
    const graph = await columnGraph(project, { target: workspace.target.name, say: options.say }, exported);
    const plan = planErasure(project, { entity: options.entity, key, salt, graph, exported });
    const { say, signal } = options;
    if (options.approve) await options.approve(await carryOut(project, workspace, plan, true, { say, signal }));
    return carryOut(project, workspace, plan, false, options);
  });
}

function keyAsText(key: EraseOptions["key"]): Record<string, string> {
  const entries = Object.entries(key).map(([column, value]) => [column, String(value ?? "")] as const);
  if (entries.length === 0 || entries.some(([, text]) => text === ""))
    throw new UsageError("the key needs a value for each of its columns", "Write --key id=1.");
  if (new Set(entries.map(([column]) => column.toLowerCase())).size < entries.length)
    throw new UsageError("a column of the key is given twice", "Erase one person at a time.");
  if (Object.values(key).some((value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER))
    throw new UsageError("a number of the key is too large to be exact", "Give it as text or as a bigint.");
  return Object.fromEntries(entries);
}

/** A target's first erasure brings its salt. */
async function saltOf(workspace: Workspace, state: string): Promise<string> {
  const slots = [0, 1].map((slot) => `${state}/erasures/register.${slot}.json`);
  const saved = await Promise.all(slots.map((path) => readJson<{ value: ErasureRegister }>(workspace, path)));
  return saved.map((each) => each?.value.salt).find(Boolean) ?? randomBytes(16).toString("hex");
}

/** No definition gives them, and the local target may never have exported these tables. */
async function exportedColumns(project: Project, workspace: Workspace): Promise<Map<string, Column[]>> {
  const stored = [...(await tablesOnTarget(project, workspace))];
  return new Map(
    stored
      .filter(([table]) => writerOf(project, table)?.kind === "export")
      .map(([table, { columns = {} }]) => [
        table,
        Object.entries(columns).map(([name, type]) => ({ name, type: sqlType(type) })),
      ]),
  );
}

async function carryOut(
  project: Project,
  workspace: Workspace,
  { request, remaining }: ErasurePlan,
  preview: boolean,
  follow: FollowOptions,
): Promise<Erasure> {
  const result = await orchestrate(project, workspace, { action: "erase", arguments: { ...request, preview } }, follow);
  if (result.status !== "succeeded") {
    if (result.error?.includes("KeyError: 'erase'")) {
      const { name } = workspace.target;
      const hint = `Run \`lakewright deploy -t ${name}\` first.`;
      throw new LakewrightError(`${name} was deployed by a Lakewright that cannot erase`, hint);
    }
    const failed = result.steps.find(({ status }) => status === "failed");
    const cause = failed ? `${failed.name}: ${failed.error}` : (result.error ?? `the run ended as ${result.status}`);
    const isUntouched = preview || result.status === "refused";
    throw new LakewrightError(
      cause,
      isUntouched ? "Nothing was changed." : "The erasure is not finished. Give the same command again to finish it.",
    );
  }
  const outputs = result.steps.flatMap(({ kind, output }) =>
    kind === "erase" && output ? [output as ActionOutput<"erase">] : [],
  );
  const stays = [...remaining, ...outputs.flatMap((output) => output.remaining)];
  return {
    entity: request.entity,
    columns: request.columns,
    digest: request.digests[0] as string,
    run: preview ? null : result.run,
    removed: outputs.flatMap(({ removed }) => removed),
    remaining: [...new Map(stays.map((each) => [`${each.place} ${each.what}`, each])).values()],
  };
}
