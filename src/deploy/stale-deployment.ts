import { LakewrightError } from "../errors.ts";
import { shortCommit } from "../git/repository.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { requireKnownContract } from "./compatibility.ts";
import { desiredItems } from "./desired.ts";
import { readLive } from "./record.ts";

/** What to tell someone who runs a deployment that is not the checkout. Throws where there is none to run. */
export async function deploymentNotice(project: Project, workspace: Workspace): Promise<string | undefined> {
  if (!workspace.items) return undefined;
  const { name } = workspace.target;
  const command = `\`lakewright deploy -t ${name}\``;
  const live = await readLive(workspace, stateFolder(project, workspace.target));
  if (!live) throw new LakewrightError(`${project.config.name} is not deployed to ${name}`, `Run ${command} first.`);
  requireKnownContract(name, live);
  if (live.state !== "complete")
    throw new LakewrightError(
      `the deploy to ${name} that ${live.by} began at ${live.at} has not finished, so the notebooks may be a mix`,
      `Wait for it to end, or run ${command} again.`,
    );
  if ((await desiredItems(project, workspace, null)).fingerprint === live.fingerprint) return undefined;
  const from = live.commit ? ` (commit ${shortCommit(live.commit)})` : "";
  return `The deployment on ${name}${from} is behind this checkout, or differs from it. What is deployed will run; \`lakewright plan -t ${name}\` shows the difference.`;
}
