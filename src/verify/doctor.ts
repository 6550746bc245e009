/** Checks a target: what its platform needs, then its deployment. */

import { deploymentNotice } from "../deploy/stale-deployment.ts";
import { LakewrightError } from "../errors.ts";
import { checkoutRevision, requireBranch } from "../git/revision.ts";
import { holderText } from "../lock/acquire.ts";
import { lockHolders } from "../lock/holders.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Finding, Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { resolveTarget } from "../project/resolve-target.ts";

export async function doctor(project: Project, options: TargetOptions = {}): Promise<Finding[]> {
  resolveTarget(project, options.target); // a fault of the command or the project file is not a finding
  return withWorkspace(project, options, async (workspace) => {
    const findings = await workspace.doctor();
    if (!workspace.items || findings.some(({ status }) => status === "failed")) return findings;
    for (const [check, look] of Object.entries(releaseChecks(project, workspace)))
      findings.push(
        await look().then((message): Finding => ({ check, status: "ok", message }), finding(check, "warning")),
      );
    return findings;
  }).catch((error) => [finding("target", "failed")(error)]);
}

const finding =
  (check: string, status: Finding["status"]) =>
  (error: unknown): Finding => {
    if (!(error instanceof LakewrightError)) throw error;
    return { check, status, message: error.message, hint: error.hint };
  };

/** Each gives good news or throws. None is a fault of the set-up, so they only warn. */
function releaseChecks(project: Project, workspace: Workspace): Record<string, () => Promise<string>> {
  const { name, branch } = workspace.target;
  const checks: Record<string, () => Promise<string>> = {
    async deployment() {
      const notice = await deploymentNotice(project, workspace);
      if (notice) throw new LakewrightError(notice);
      return "it is of this checkout";
    },
    async lease() {
      const [holder] = await lockHolders(workspace, stateFolder(project, workspace.target));
      if (holder) throw new LakewrightError(`${name} is held by ${holderText(holder)}`);
      return "no run or deploy holds the target";
    },
  };
  if (branch)
    checks.branch = async () => {
      await requireBranch(project.root, name, branch, await checkoutRevision(project));
      return `the checkout is a clean commit of ${branch}`;
    };
  return checks;
}
