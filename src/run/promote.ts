/** Deploys to one target the commit that has run on another. */

import { compareRelease, type Release } from "../deploy/compare.ts";
import { type DeployOptions, type DeployResult, deployRelease } from "../deploy/deploy.ts";
import { itemsOf } from "../deploy/desired.ts";
import type { Plan } from "../deploy/plan.ts";
import { readRelease } from "../deploy/read-release.ts";
import { readLive } from "../deploy/record.ts";
import { LakewrightError, UsageError } from "../errors.ts";
import {
  type CommitLine,
  commitsBetween,
  findCommit,
  gitFault,
  openRepository,
  type Repository,
  resolveCommit,
  shortCommit,
} from "../git/repository.ts";
import { latestReleaseTag, tagRelease } from "../git/tag.ts";
import { withWorkspace } from "../platforms/open-workspace.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { firstFew } from "../wording.ts";
import { pastRuns } from "./history.ts";

const MAX_RUNS_READ = 200;

export interface Promotion {
  from: string;
  to: string;
  /** The full id. */
  commit: string;
  /** The latest run of that commit that succeeded on `from`. */
  run: string;
  /** What `to` gains, newest first. */
  commits: CommitLine[];
  /** What `to` has now and will lose. */
  dropped: CommitLine[];
  warnings: string[];
  plan: Plan;
}

export interface PromoteOptions extends Omit<DeployOptions, "target" | "ref" | "approve"> {
  from: string;
  to: string;
  /** Refuses unless this is the commit that is live on `from`. */
  expect?: string | undefined;
  /** Sees what would be done before anything is written, and throws to stop. */
  approve?: ((promotion: Promotion) => void | Promise<void>) | undefined;
}

export type PromoteResult = Omit<Promotion, "plan"> & { plan: DeployResult; tag: string };

export async function promote(project: Project, options: PromoteOptions): Promise<PromoteResult> {
  const { from, to, say } = options;
  if (from === to) throw new UsageError(`--from and --to are both ${from}`, "Name two targets.");
  const repository = await openRepository(project.root, "promote");
  const expected = options.expect === undefined ? undefined : await resolveCommit(repository, options.expect);
  const { release, commit, run, warnings } = await withWorkspace(project, { target: from, say }, (workspace) =>
    testedRelease(project, workspace, expected),
  );

  let history = { commits: [] as CommitLine[], dropped: [] as CommitLine[] };
  const approve = async (plan: Plan) => {
    history = await historyOf(repository, plan, commit, warnings);
    await options.approve?.({ from, to, commit, run, ...history, warnings, plan });
  };
  const plan = await deployRelease(project, release, { ...options, target: to, approve });
  const names = [project.config.name, to];
  const findOrAddTag = async () => {
    const existing = plan.written === 0 ? await latestReleaseTag(repository, names, commit) : undefined;
    return existing ?? tagRelease(repository, names, commit);
  };
  const tag = await findOrAddTag().catch((error) => {
    const message = `${shortCommit(commit)} is deployed to ${to}, but git could not tag it: ${gitFault(error)}`;
    throw new LakewrightError(message, "Promote again: it will only add the tag.");
  });
  return { from, to, commit, run, ...history, warnings, plan, tag };
}

/** The commit that is live on a target, from git, once it is certain that this is what ran there. */
async function testedRelease(project: Project, workspace: Workspace, expected: string | undefined) {
  itemsOf(workspace);
  const { name } = workspace.target;
  const again = `Run \`lakewright deploy -t ${name}\` from a clean commit, then \`lakewright run -t ${name}\`.`;
  const live = await readLive(workspace, stateFolder(project, workspace.target));
  if (live?.state !== "complete") throw new LakewrightError(`${name} has no finished deployment to promote`, again);
  const { commit } = live;
  if (!commit || live.dirty) throw new LakewrightError(`${name} was deployed from files that no commit holds`, again);
  if (expected && expected !== commit)
    throw new LakewrightError(
      `${name} has ${shortCommit(commit)}, not the expected ${shortCommit(expected)}`,
      "Promote the newer commit, or deploy and run the expected one there again.",
    );

  const release = await readRelease(project, commit);
  const evidence = await successfulRun(release, workspace, shortCommit(commit));
  const { desired, comparisons } = await compareRelease(release, workspace);
  if (desired.rendering !== live.rendering)
    throw new LakewrightError(
      `this Lakewright renders ${shortCommit(commit)} differently from the one that deployed it to ${name}`,
      `Promote with that version. Or: ${again}`,
    );
  const edited = comparisons.find(({ kind, action }) => kind === "notebook" && action === "edited");
  if (edited)
    throw new LakewrightError(
      `someone has edited the notebook ${edited.name} on ${name}, so what ran there may not be the commit`,
      `See the edit with \`lakewright plan -t ${name}\`; deploy with --force, and run again.`,
    );
  return { release, commit, ...evidence };
}

async function successfulRun({ project }: Release, workspace: Workspace, commit: string) {
  const { name } = workspace.target;
  const warnings: string[] = [];
  const untried = new Set(project.entities.map((entity) => entity.name));
  let run: string | undefined;
  let read = 0;
  for await (const result of pastRuns(project, workspace)) {
    if (++read > MAX_RUNS_READ || (run && (untried.size === 0 || result.commit !== commit))) break;
    if (result.action !== "run" || result.commit !== commit) continue;
    for (const step of result.steps)
      if (step.status === "succeeded" || step.status === "unchanged") untried.delete(step.name.replace(/\..*/s, ""));
    if (result.status === "succeeded") run ??= result.run;
    else if (!run && warnings.length === 0)
      warnings.push(`Its latest run on ${name}, ${result.run}: ${result.status}.`);
  }
  if (!run)
    throw new LakewrightError(
      `no run of ${commit} has succeeded on ${name}`,
      `Run \`lakewright run -t ${name}\` first.`,
    );
  if (untried.size > 0) warnings.push(`Its latest runs on ${name} did not cover ${firstFew([...untried], 10)}.`);
  return { run, warnings };
}

async function historyOf(repository: Repository, { live, target }: Plan, commit: string, warnings: string[]) {
  const label = live?.commit?.replace(/-dirty$/, "");
  const before = label && (await findCommit(repository, label));
  if (label && !before) warnings.push(`This clone lacks ${label}, which ${target} has, so not all commits are listed.`);
  return {
    commits: await commitsBetween(repository, before || undefined, commit),
    dropped: before ? await commitsBetween(repository, commit, before) : [],
  };
}
