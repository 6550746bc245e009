import type { RunResult } from "../contract/results.ts";
import type { DeferredTarget, Overrides } from "../contract/settings.ts";
import { UsageError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Variables } from "../project/entity.ts";
import type { Project } from "../project/load-project.ts";
import { targetAsWritten } from "../project/resolve-target.ts";
import type { Selection } from "../project/select.ts";
import { blankResult, type FollowOptions, newRunId, orchestrate } from "./orchestrator.ts";
import { tablesOfTarget } from "./other-target.ts";
import { leftUndone, selectionOf } from "./selection.ts";
import { sayIfStale } from "./stale-notice.ts";
import { typedVariables } from "./variables.ts";

export interface RunOptions extends TargetOptions, Selection, FollowOptions {
  fullRefresh?: boolean | undefined;
  force?: boolean | undefined;
  resume?: boolean | undefined;
  /** Values of the project's variables for this run. Text is read as a number or a boolean where the variable is one. */
  vars?: Variables | undefined;
  /** Tries the quarantined rows of the selected formats again. */
  requeue?: boolean | undefined;
  /** A target to read the tables of unselected entities from. */
  defer?: string | undefined;
}

/** Runs the graph. A failed step is in the result; only a run that cannot be started throws. */
export function run(project: Project, options: RunOptions = {}): Promise<RunResult> {
  return withWorkspace(project, options, (workspace) => runOn(project, workspace, options));
}

export async function runOn(project: Project, workspace: Workspace, options: RunOptions): Promise<RunResult> {
  const defined = { ...project.config.vars, ...targetAsWritten(project, workspace.target.name).vars };
  const given = typedVariables(options.vars ?? {}, defined);
  const chosen = await selectionOf(project, workspace.target.name, options);
  const { select, last } = options.resume
    ? await leftUndone(project, workspace, chosen)
    : { select: chosen, last: undefined };
  // What follows the entities' steps needs no selection: every run makes up for it.
  const owesClosing = last?.steps.some(({ kind, error }) => error && (kind === "grants" || kind === "after"));
  if (select?.length === 0 && !owesClosing) {
    const notes = [options.resume ? "Nothing failed or was skipped in the last run." : "The selection is empty."];
    return { ...blankResult(project, workspace, newRunId()), status: "succeeded", notes };
  }
  await sayIfStale(project, workspace, options.say);
  const vars = { ...last?.vars, ...given };
  const overrides: Overrides = {
    select,
    full_refresh: Boolean(last?.full_refresh || options.fullRefresh),
    force: options.force ?? false,
    defer: options.defer ? await deferredTables(project, workspace, options.defer) : null,
    ...(Object.keys(vars).length > 0 && { var_overrides: vars }),
    ...((last?.requeue || options.requeue) && { requeue: true }),
  };
  return orchestrate(project, workspace, overrides, options);
}

async function deferredTables(project: Project, workspace: Workspace, name: string): Promise<DeferredTarget> {
  const tables = await tablesOfTarget(project, workspace, name);
  if (tables) return tables;
  throw new UsageError(
    `${workspace.target.name} cannot read the tables of ${name}`,
    "Defer to a target whose tables this one can read: on the same platform, and locally with the same home.",
  );
}
