/** The one rule for how an entity stands, whichever run last touched it. */
import type { RunResult } from "../../contract/results.ts";
import { listAt } from "../../list-at.ts";
import type { Entity } from "../../project/kinds/index.ts";
import type { Project } from "../../project/load-project.ts";
import { firstFew, lengthOfTime } from "../../wording.ts";
import { fileOutcomeWords, isRejected, warningsOf } from "../result.ts";
import { heldBack, outdated } from "./downstream.ts";
import type { FollowUps } from "./follow-ups.ts";
import { STATES, type State, worstFirst } from "./states.ts";
import type { Moment, Streak, Trail } from "./trail.ts";

export interface Concern {
  state: State;
  why: string;
  /** When it began, and the run that tells most of it. Null where no run does. */
  since: string | null;
  run: string | null;
}

export interface EntityStanding {
  name: string;
  /** That of its worst concern. */
  state: State;
  concerns: Concern[];
  /** The entities that cannot be brought up to date while it fails, nearest first. */
  holds_back: string[];
  last_success: string | null;
  /** Where it has `freshness`: when it last brought rows. */
  last_rows_at?: string | null;
}

export interface Standing {
  target: string;
  /** By state, how many are in it. One with several concerns counts for each. */
  tally: Partial<Record<State, number>>;
  /** In the order of their names. */
  entities: EntityStanding[];
  /** What is failing that belongs to no entity: grants, and the project's `after` hooks. */
  others: EntityStanding[];
  /** The newest run of the graph. It may have failed before any step did. */
  last_run: Pick<RunResult, "run" | "status" | "started_at" | "error"> | null;
}

export interface Evidence {
  trails: Map<string, Trail>;
  followUps: FollowUps;
  lastRun: RunResult | undefined;
  now: Date;
}

const NAMES_SHOWN = 3;

const concern = (state: State, why: string, newest?: Moment, oldest = newest): Concern => ({
  state,
  why,
  since: oldest?.at ?? null,
  run: newest?.run ?? null,
});

export function judge(project: Project, target: string, { trails, followUps, lastRun, now }: Evidence): Standing {
  const trailOf = (name: string) => trails.get(name) as Trail;
  const held = heldBack(project, trailOf);
  const holders = new Map<string, string[]>();
  for (const [holder, names] of held) for (const name of names) listAt(holders, name).push(holder);
  const newerInputs = outdated(project, trailOf);
  const entities = project.entities.map((entity): EntityStanding => {
    const { name } = entity;
    const trail = trailOf(name);
    const own = [...trail.failures.values()].map((streak) => failure(streak, name));
    const obstacles = own.length > 0 ? own : holdUps(trail, holders.get(name) ?? [], trailOf);
    const input = obstacles.length === 0 && trail.lastSuccess && !trail.active && newerInputs.get(name);
    const hooks = [...followUps.failures].filter(([step]) => followUps.ownerOf(step) === name);
    const concerns = [
      ...obstacles,
      ...hooks.map(([, streak]) => failure(streak, name)),
      ...lateness(entity, trail, now),
      ...flaws(trail),
      ...(input ? [concern("behind", `It lacks the newest rows of ${input}.`, trailOf(input).lastChange)] : []),
      ...absence(trail, obstacles),
    ].sort(worstFirst);
    const [state, last_success] = [concerns[0]?.state ?? "ok", trail.lastSuccess?.at ?? null];
    const arrival = trail.arrival && { last_rows_at: trail.arrival.last_rows_at };
    return { name, state, concerns, holds_back: held.get(name) ?? [], last_success, ...arrival };
  });
  const others = [...followUps.failures]
    .filter(([name]) => !followUps.ownerOf(name))
    .map(([name, streak]): EntityStanding => {
      return { name, state: "failing", concerns: [failure(streak, name)], holds_back: [], last_success: null };
    });
  const last_run = lastRun
    ? { run: lastRun.run, status: lastRun.status, started_at: lastRun.started_at, error: lastRun.error }
    : null;
  return { target, tally: tallyOf([...entities, ...others]), entities, others, last_run };
}

function tallyOf(all: EntityStanding[]): Standing["tally"] {
  const counts = Object.keys(STATES).map((state) => [
    state,
    all.filter((one) => one.state === state || one.concerns.some((each) => each.state === state)).length,
  ]);
  return Object.fromEntries(counts.filter(([, count]) => count));
}

/** With the step's latest error, and the time of its first. */
function failure({ newest, oldest }: Streak, owner: string): Concern {
  const { name, error } = newest.step;
  return concern("failing", `${name === owner ? "" : `${name}: `}${error ?? "It failed."}`, newest, oldest);
}

function holdUps({ skips }: Trail, holders: string[], trailOf: (name: string) => Trail): Concern[] {
  const [skip] = skips.values();
  const [cause] = holders[0] === undefined ? [] : trailOf(holders[0]).failures.values();
  const waits = `It waits for ${firstFew(holders, NAMES_SHOWN)}, which ${holders.length > 1 ? "are" : "is"} failing.`;
  if (cause) return [concern("held_back", waits, (skip ?? cause).newest, (skip ?? cause).oldest)];
  if (!skip) return [];
  const why = `${skip.newest.step.error ?? "It was skipped."} It has not run since.`;
  return [concern("held_back", why, skip.newest, skip.oldest)];
}

/** By this machine's clock, so that a source also grows stale while no run looks at it. */
function lateness(entity: Entity, { arrival }: Trail, now: Date): Concern[] {
  const limits = "freshness" in entity ? entity.freshness : undefined;
  if (!limits || !arrival) return [];
  const from = Date.parse(arrival.since);
  const seconds = (now.getTime() - from) / 1000;
  const isStale = limits.fail !== undefined && seconds > limits.fail;
  const limit = isStale ? limits.fail : limits.warn;
  if (limit === undefined || seconds <= limit) return [];
  const verdict = `Its freshness ${isStale ? "fails" : "warns"} after ${lengthOfTime(limit)}.`;
  const why = `It has brought no rows for ${lengthOfTime(seconds)}. ${verdict}`;
  return [concern(isStale ? "stale" : "late", why, { ...arrival, at: new Date(from + limit * 1000).toISOString() })];
}

/** What the last load, and any run since, left wrong or missing in a table. */
function flaws({ findings, rolledBack }: Trail): Concern[] {
  const warnings = new Map(
    findings.flatMap((attempt) => {
      const place = attempt.step.name.includes(".") ? `${attempt.step.name}: ` : "";
      return warningsOf(attempt.step).map((text) => [place + text, attempt] as const);
    }),
  );
  const rejecting = findings.filter(({ step }) => step.files.some(isRejected));
  const files = rejecting.flatMap(({ step }) => step.files.filter(isRejected));
  const names = files.map((file) => `${file.name} (${fileOutcomeWords(file)})`);
  const rejection = `It rejected ${files.length > 1 ? `${files.length} files: ` : ""}${firstFew(names, NAMES_SHOWN)}.`;
  return [
    ...(rolledBack ? [concern("rolled_back", "A rollback restored its table. It has not run since.", rolledBack)] : []),
    ...(files.length > 0 ? [concern("rejected", rejection, rejecting[0], rejecting.at(-1))] : []),
    ...[...warnings].map(([text, attempt]) => concern("warned", text, attempt)),
  ];
}

function absence({ active, lastSuccess }: Trail, obstacles: Concern[]): Concern[] {
  if (active?.step.status === "running") return [concern("running", "It is running now.", active)];
  if (active) return [concern("waiting", "It waits for its turn in the run that is going on.", active)];
  return lastSuccess || obstacles.length > 0 ? [] : [concern("not_run", "It has never run on this target.")];
}
