import type { ActionRequest } from "../../contract/actions.ts";
import type { RunResult } from "../../contract/results.ts";
import { type TargetOptions, withWorkspace } from "../../platforms/open-workspace.ts";
import type { Project } from "../../project/load-project.ts";
import { type Selection, selectEntities } from "../../project/select.ts";
import { blankResult, type FollowOptions, newRunId, orchestrate } from "../../run/orchestrator.ts";
import { readScenarios } from "./read.ts";

export type TestOptions = TargetOptions & Selection & FollowOptions;

/** Runs the scenario tests of the selected entities. Each is a step of the result. */
export async function test(project: Project, options: TestOptions = {}): Promise<RunResult> {
  const chosen = selectEntities(project, options);
  const scenarios = readScenarios(project).filter(({ entities }) => chosen.includes(entities.at(-1) ?? ""));
  const request: ActionRequest = { action: "test", arguments: { scenarios } };
  return withWorkspace(project, options, async (workspace) => {
    if (scenarios.length > 0) return orchestrate(project, workspace, request, options);
    const notes = ["There are no scenarios to run. Write <entity>.test.yml beside a definition."];
    return { ...blankResult(project, workspace, newRunId(), request), status: "succeeded", notes };
  });
}
