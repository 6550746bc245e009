import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { simpleGit } from "simple-git";
import { UsageError } from "../errors.ts";
import { PROJECT_FILE } from "../project/config.ts";
import { DefinitionError } from "../project/diagnostics.ts";
import { loadProject, type Project } from "../project/load-project.ts";
import { openRepository, type Repository, resolveCommit, shortCommit } from "./repository.ts";

/** The commit is known, but the project had not been written yet. */
export class NoProjectAtRef extends UsageError {}

/** Loads the project as it is at a commit, in a folder that lasts as long as `use`. The checkout is not touched. */
export async function projectAtRef<T>(
  { root }: Pick<Project, "root">,
  ref: string,
  use: (project: Project, commit: string) => T | Promise<T>,
): Promise<T> {
  const repository = await openRepository(root, `reading the project at ${JSON.stringify(ref)}`);
  const commit = await resolveCommit(repository, ref);
  const folder = await mkdtemp(join(tmpdir(), "lakewright-ref-"));
  try {
    await extract(repository, commit, folder);
    return await use(loadAt(join(folder, "tree"), repository.prefix, commit), commit);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** The whole tree, since `models` may lie beside the project. An index of its own leaves the user's alone. */
async function extract({ top }: Repository, commit: string, folder: string): Promise<void> {
  const { PATH, HOME, USERPROFILE, SystemRoot } = process.env;
  const env = { PATH, HOME, USERPROFILE, SystemRoot, GIT_INDEX_FILE: join(folder, "index") };
  const git = simpleGit({ baseDir: top, allowEnvironment: Object.keys(env) }).env(env);
  await git.raw("read-tree", commit);
  await git.raw("checkout-index", "--all", `--prefix=${join(folder, "tree")}/`);
}

function loadAt(tree: string, prefix: string, commit: string): Project {
  if (!existsSync(join(tree, prefix, PROJECT_FILE)))
    throw new NoProjectAtRef(
      `commit ${shortCommit(commit)} has no ${prefix}${PROJECT_FILE}`,
      "Name a commit that holds the project.",
    );
  try {
    return loadProject(join(tree, prefix));
  } catch (error) {
    if (!(error instanceof DefinitionError)) throw error;
    throw new DefinitionError(
      error.diagnostics.map((fault) => ({ ...fault, file: `${shortCommit(commit)}:${fault.file}` })),
    );
  }
}
