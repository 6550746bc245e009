/** Applies a plan: only what changed, only items of ours, and one holder at a time. */

import { isDeepStrictEqual } from "node:util";
import { CONTRACT_VERSION } from "../contract/constants.ts";
import { LakewrightError } from "../errors.ts";
import { shortHash } from "../generator/short-hash.ts";
import { requireBranch } from "../git/revision.ts";
import { DeployLock, type LockOptions } from "../lock/acquire.ts";
import { withWorkspace } from "../platforms/open-workspace.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { firstFew } from "../wording.ts";
import { type ApplyOptions, isWrite, PlanApplier } from "./apply.ts";
import { type Comparison, compareRelease, type Release, type ReleaseComparison } from "./compare.ts";
import { itemsOf } from "./desired.ts";
import { type Change, type Plan, type PlanOptions, planOf } from "./plan.ts";
import { readRelease } from "./read-release.ts";

export interface DeployOptions extends PlanOptions, LockOptions, ApplyOptions {
  /** Also overwrites, or with `prune` removes, items of ours that were edited in the workspace. */
  force?: boolean | undefined;
  /** Sees the plan before anything is written, and throws to stop. Only that plan is then applied. */
  approve?: ((plan: Plan) => void | Promise<void>) | undefined;
}

export interface DeployResult extends Plan {
  written: number;
  removed: number;
}

export async function deploy(project: Project, options: DeployOptions = {}): Promise<DeployResult> {
  return deployRelease(project, await readRelease(project, options.ref), options);
}

export function deployRelease(project: Project, release: Release, options: DeployOptions): Promise<DeployResult> {
  return withWorkspace(release.project, options, async (workspace) => {
    // The checkout's rule counts too, or a commit from before the rule would get round it.
    const { name, branch } = workspace.target;
    const today = release.project === project ? undefined : project.config.targets[name]?.branch;
    for (const rule of new Set([branch, today?.includes("${") ? undefined : today]))
      if (rule) await requireBranch(project.root, name, rule, release.revision);
    return deployTo(workspace, release, options);
  });
}

/** Deploys to a workspace that is open, whatever its `branch`. */
export async function deployTo(workspace: Workspace, release: Release, options: DeployOptions): Promise<DeployResult> {
  const { name } = workspace.target;
  const first = await compareRelease(release, workspace);
  const shown = planOf(first, release, name);
  refuseLosses(shown, options);
  await options.approve?.(shown);
  if (options.signal?.aborted) throw new LakewrightError("the deploy was interrupted before it wrote anything");
  if (isSettled(first, options) && !options.unlock) return { ...shown, written: 0, removed: 0 };

  await itemsOf(workspace).prepare();
  const lock = new DeployLock(workspace, first.state, shown.commit ?? shown.deployment);
  try {
    await lock.acquire(options);
    const held = await compareRelease(release, workspace, first);
    const plan = planOf(held, release, name);
    refuseLosses(plan, options);
    if (options.approve && !isDeepStrictEqual(outline(first), outline(held)))
      throw new LakewrightError(`${name} has changed since the plan was made, so nothing was deployed`, "Try again.");
    if (!isSettled(held, options)) await new PlanApplier(workspace, held, lock, options).apply(release.revision);
    const removed = options.prune ? plan.changes.filter(({ action }) => action === "remove").length : 0;
    return { ...plan, written: held.comparisons.filter(isWrite).length, removed };
  } finally {
    await lock.release();
  }
}

/** Without what is to be written, since that gains ids when `prepare` creates a lakehouse. */
const outline = ({ comparisons }: ReleaseComparison) =>
  comparisons.map(({ action, kind, name, live }) => [action, kind, name, live?.content]);

/** Whether the items, the record and live.json are all as they should be. */
function isSettled({ comparisons, live, desired }: ReleaseComparison, { prune }: DeployOptions): boolean {
  const isRecorded = ({ recorded, live }: Comparison) =>
    live !== undefined && recorded?.id === live.id && recorded.hash === shortHash(live.content);
  return (
    live?.state === "complete" &&
    live.deployment === desired.deployment &&
    live.contract === CONTRACT_VERSION &&
    comparisons.every((it) => (it.action === "unchanged" ? isRecorded(it) : it.action === "remove" && !prune))
  );
}

/** All or nothing: to deploy around such an item would leave a mix. */
function refuseLosses({ changes, target }: Plan, { force, prune }: DeployOptions): void {
  const list = (items: Change[]) => {
    const names = items.map(({ kind, name }) => `${kind} ${name}`);
    return firstFew(names, 5);
  };
  const foreign = changes.filter(({ action }) => action === "foreign");
  if (foreign.length > 0)
    throw new LakewrightError(
      `nothing was deployed: ${target} already has ${list(foreign)}, which this target's deploys did not create`,
      "Move or delete what is in the way, or deploy to another folder. --force does not overwrite it.",
    );
  const edited = changes.filter(({ action, edited }) => edited && (action !== "remove" || prune));
  if (edited.length > 0 && !force)
    throw new LakewrightError(
      `nothing was deployed: someone has edited ${list(edited)} in the workspace`,
      `See the edits with \`lakewright plan -t ${target}\`. Carry them into the definitions, or discard them with --force.`,
    );
}
