/** Which steps a run is to have. */

import type { RunResult } from "../contract/results.ts";
import { UsageError } from "../errors.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { changedRefs, type Selection, selectEntities } from "../project/select.ts";
import { lastGraphRun } from "./history.ts";

/** Null where nothing narrows the run. */
export async function selectionOf(project: Project, target: string, selection: Selection): Promise<string[] | null> {
  if (!selection.select?.length && !selection.exclude?.length) return null;
  const changed = new Map<string, string[]>();
  for (const ref of changedRefs(selection))
    changed.set(ref, await (await import("./changed.ts")).changedSince(project, ref, target));
  return selectEntities(project, selection, changed);
}

/** What the last run left undone, within `chosen`, and that run. */
export async function leftUndone(
  project: Project,
  workspace: Workspace,
  chosen: string[] | null,
): Promise<{ select: string[] | null; last: RunResult }> {
  const last = await lastGraphRun(project, workspace);
  if (!last) throw new UsageError("there is no run to resume on this target", "Run without --resume.");
  // A run that died before it listed its steps has done none of them.
  if (last.steps.length === 0 && last.status !== "succeeded") return { select: chosen, last };
  const select = last.steps
    .filter(({ status }) => status !== "succeeded" && status !== "unchanged")
    .map(({ name }) => name)
    .filter((name) => {
      const entity = name.replace(/\..*/s, "");
      return Object.hasOwn(project.graph, entity) && (!chosen || chosen.includes(name) || chosen.includes(entity));
    });
  return { select, last };
}
