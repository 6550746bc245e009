import { type Repository, shortCommit } from "./repository.ts";

/** Tags a commit as `<project>/<target>/<time>-<commit>`. Unless `isNew`, a tag that it has for that target will do. */
export async function tagRelease(
  { git }: Repository,
  names: string[],
  commit: string,
  isNew: boolean,
): Promise<string> {
  const folder = names.map((name) => name.replace(/[^\w-]/g, "_")).join("/");
  const tags = await git.raw(
    "for-each-ref",
    "--format=%(refname:strip=2)",
    "--points-at",
    commit,
    `refs/tags/${folder}/`,
  );
  const latest = tags.trim().split("\n").at(-1);
  if (latest && !isNew) return latest;
  const tag = `${folder}/${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${shortCommit(commit)}`;
  // Not `git tag`, which a user's settings can make ask for a message or a signing key.
  await git.raw("update-ref", `refs/tags/${tag}`, commit);
  return tag;
}
