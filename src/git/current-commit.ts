import { simpleGit } from "simple-git";

/** The short id of the checkout's commit; null outside a repository, or before its first commit. */
export async function currentCommit(root: string): Promise<string | null> {
  return simpleGit(root)
    .revparse(["--short=7", "HEAD"])
    .catch(() => null);
}
