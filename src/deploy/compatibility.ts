/** Whether this command line and a target's deployment understand each other. */
import { CONTRACT_VERSION, OLDEST_CONTRACT_VERSION } from "../contract/constants.ts";
import type { Overrides } from "../contract/settings.ts";
import type { LiveDeployment } from "../contract/state.ts";
import { LakewrightError } from "../errors.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { readLive } from "./record.ts";

export class IncompatibleDeployment extends LakewrightError {}

/** The keys of a request that earlier notebooks would pass over without a word, each with its flag. */
export const LATER_RUN_OPTIONS = { var_overrides: "--var", requeue: "--requeue" };

/** Passes where the target runs the checkout itself, or has no record of a deploy. */
export async function requireCompatibleDeployment(
  project: Project,
  workspace: Workspace,
  request: Overrides = {},
): Promise<void> {
  const live = workspace.items && (await readLive(workspace, stateFolder(project, workspace.target)));
  if (!live) return;
  const { name } = workspace.target;
  requireKnownContract(name, live);
  for (const [option, flag] of Object.entries(LATER_RUN_OPTIONS))
    if (option in request && !live.run_options?.includes(option))
      throw new IncompatibleDeployment(
        `${name} was deployed by a Lakewright that does not know ${flag}`,
        `Run \`lakewright deploy -t ${name}\` first.`,
      );
}

export function requireKnownContract(target: string, { contract = 1 }: LiveDeployment): void {
  if (contract > CONTRACT_VERSION)
    throw new IncompatibleDeployment(
      `${target} was deployed by a newer Lakewright (contract ${contract}; this one knows up to ${CONTRACT_VERSION})`,
      "Upgrade Lakewright.",
    );
  if (contract < OLDEST_CONTRACT_VERSION)
    throw new IncompatibleDeployment(
      `${target} was deployed by a Lakewright that is too old for this one (contract ${contract}; this one needs at least ${OLDEST_CONTRACT_VERSION})`,
      `Run \`lakewright deploy -t ${target}\`, or use the version that deployed it.`,
    );
}
