/** How a target's warehouse stands: reads back through its runs until each entity's standing is known. */
import type { RunResult } from "../../contract/results.ts";
import { type TargetOptions, withWorkspace } from "../../platforms/open-workspace.ts";
import type { Workspace } from "../../platforms/workspace.ts";
import type { Project } from "../../project/load-project.ts";
import { pastRuns } from "../history.ts";
import { stepsByEntity } from "../result.ts";
import { FollowUps } from "./follow-ups.ts";
import { definedName, ownersOf } from "./owners.ts";
import { type Evidence, judge, type Standing } from "./rule.ts";
import { keepSpentRuns, spentRuns } from "./spent-runs.ts";
import { Trail } from "./trail.ts";

/** How many runs are read for the warnings of an entity's last load. For a failure there is no limit. */
const RUNS_READ_FOR_WARNINGS = 100;

export interface Reading {
  /** Results that are at hand, and need not be read again. */
  known?: RunResult[];
  /** Gives the standing at the end of this run, as if it were the last. */
  after?: RunResult | undefined;
  runsForWarnings?: number;
}

/** How each entity stands, whichever run last touched it. Reads only the target's files: it starts no Spark session. */
export function standing(project: Project, options: TargetOptions = {}): Promise<Standing> {
  return withWorkspace(project, options, (workspace) => standingOn(project, workspace));
}

/** Does not look for the warnings of earlier loads, so that after a whole run that went well it reads no other. */
export function standingAfter(project: Project, options: TargetOptions, result: RunResult): Promise<Standing> {
  const reading = { known: [result], runsForWarnings: 0 };
  return withWorkspace(project, options, (workspace) => standingOn(project, workspace, reading));
}

export async function standingOn(project: Project, workspace: Workspace, reading: Reading = {}): Promise<Standing> {
  const { known, after, runsForWarnings = RUNS_READ_FOR_WARNINGS } = reading;
  const { name: target, schema_prefix } = workspace.target;
  const names = project.entities.map(({ name }) => name);
  const trails = new Map(names.map((name) => [name, new Trail(name)]));
  const now = after?.ended_at ? new Date(after.ended_at) : new Date();
  const evidence: Evidence = { trails, followUps: new FollowUps(names), lastRun: undefined, now };
  const spent = after ? new Set<string>() : spentRuns(project, target);
  const read: string[] = [];
  const isKnown = (trail: Trail) => trail.knowsFailures && (trail.knowsLastLoad || read.length >= runsForWarnings);
  for await (const run of pastRuns(project, workspace, known, spent)) {
    if (after && read.length === 0 && run.run !== after.run) continue;
    addRun(evidence, run, read.push(run.run), (table) => ownersOf(project, definedName(table, schema_prefix)));
    if (evidence.followUps.isKnown && [...trails.values()].every(isKnown)) break;
  }
  const moments = [...trails.values(), evidence.followUps].flatMap((each) => each.moments);
  // The newest run may still be going on.
  const needed = new Set([read[0], evidence.lastRun?.run, ...moments.map((moment) => moment?.run)]);
  const newlySpent = read.filter((run) => !needed.has(run));
  if (!after && newlySpent.length > 0) keepSpentRuns(project, target, [...spent, ...newlySpent]);
  return judge(project, target, evidence);
}

/** Of the work beside the graph only a rollback bears on an entity, and it makes nothing good. */
function addRun(evidence: Evidence, run: RunResult, age: number, owners: (table: string) => string[]): void {
  const { trails, followUps } = evidence;
  const moment = { run: run.run, at: run.started_at, age };
  followUps.add(run, moment);
  if (run.action === "rollback")
    for (const { table } of run.steps.flatMap(({ writes }) => writes))
      for (const name of owners(table)) trails.get(name)?.addRollback(moment);
  if (run.action !== "run") return;
  evidence.lastRun ??= run;
  for (const [name, steps] of stepsByEntity(run)) trails.get(name)?.add(run, moment, steps);
  for (const { name, since, last_rows_at } of run.freshness ?? []) {
    const trail = trails.get(name);
    if (trail) trail.arrival ??= { ...moment, since, last_rows_at };
  }
}
