/** The git repository around a project, and its commits. */
import { type SimpleGit, simpleGit } from "simple-git";
import { messageOf, UsageError } from "../errors.ts";

export interface Repository {
  /** Runs in the project's folder. */
  git: SimpleGit;
  /** The absolute path of the work tree. */
  top: string;
  /** The project's folder under `top`, ending in a slash; empty where they are the same. */
  prefix: string;
  isShallow: boolean;
}

export const FETCH_ALL = "Run `git fetch --unshallow`; in CI, check out with a fetch depth of 0.";

export const shortCommit = (commit: string): string => commit.slice(0, 7);

export const gitFault = (error: unknown): string =>
  (messageOf(error).trim().split("\n", 1)[0] ?? "").replace(/^(fatal|error): /i, "");

/** `purpose` names what needs the repository, for the error where there is none. */
export async function openRepository(root: string, purpose: string): Promise<Repository> {
  const git = simpleGit(root);
  try {
    const answer = await git.raw("rev-parse", "--show-toplevel", "--show-prefix", "--is-shallow-repository");
    const [top = "", prefix = "", shallow] = answer.split("\n");
    return { git, top, prefix, isShallow: shallow === "true" };
  } catch (error) {
    throw new UsageError(
      `${purpose} needs a git repository, and git says of ${root}: ${gitFault(error)}`,
      "Work in a clone, or run `git init` and commit the project.",
    );
  }
}

/** The full id of the commit that a ref names, if it names one. */
export async function findCommit({ git }: Repository, ref: string): Promise<string | undefined> {
  if (!/^[^-\p{Cc}]\P{Cc}*$/u.test(ref)) return undefined;
  const answer = await git.raw("rev-parse", "--verify", "--quiet", `${ref}^{commit}`).catch(() => "");
  return /^[0-9a-f]{40,64}$/.exec(answer.trim())?.[0];
}

export async function resolveCommit(repository: Repository, ref: string): Promise<string> {
  const commit = await findCommit(repository, ref);
  if (commit) return commit;
  const name = JSON.stringify(ref);
  if (ref.startsWith("-"))
    throw new UsageError(`${name} is not a git ref: none starts with a dash`, "Name a branch, a tag or a commit.");
  if (repository.isShallow) throw new UsageError(`this shallow clone has no commit ${name}`, FETCH_ALL);
  throw new UsageError(`this repository has no branch, tag or commit ${name}`, "Check the spelling, or `git fetch`.");
}

export interface CommitLine {
  commit: string;
  author: string;
  subject: string;
}

/** The commits that `to` has and `from` lacks, newest first. */
export async function commitsBetween({ git }: Repository, from: string | undefined, to: string): Promise<CommitLine[]> {
  const range = from ? [`${from}..${to}`] : ["--max-count=1", to];
  const log = await git.raw("log", "-z", "--no-show-signature", "--format=%H%n%an%n%s", ...range, "--");
  return log
    .split("\0")
    .filter(Boolean)
    .map((entry) => entry.split("\n"))
    .map(([commit = "", author = "", subject = ""]) => ({ commit, author, subject }));
}
