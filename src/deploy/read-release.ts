import { projectAtRef } from "../git/project-at-ref.ts";
import { checkoutRevision } from "../git/revision.ts";
import type { Project } from "../project/load-project.ts";
import type { Release } from "./compare.ts";

/** The checkout as it is or, with `ref`, the project as git has it. */
export async function readRelease(project: Project, ref: string | undefined): Promise<Release> {
  if (ref === undefined) return { project, revision: await checkoutRevision(project) };
  // A loaded project holds all its text, so it outlives the folder. Its root stays the place where git is asked.
  return projectAtRef(project, ref, (then, commit) => ({
    project: { ...then, root: project.root },
    revision: { commit, uncommitted: [] },
  }));
}
