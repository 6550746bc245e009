/** A target with a schema_prefix is a sandbox: its tables, files and notebooks stand apart from everyone's. */
import { userInfo } from "node:os";
import { UsageError } from "../errors.ts";
import type { Target } from "../project/config.ts";
import { platformOf } from "./index.ts";
import { sandboxFolder } from "./sandbox-folder.ts";

/** Fills {{ branch }} and {{ user }} into the prefix, and moves the target's folders. */
export async function resolveSandbox(root: string, target: Target): Promise<Target> {
  const written = target.schema_prefix;
  if (!written) return target;
  const values: Record<string, string> = {
    branch: /\{\{\s*branch\s*\}\}/.test(written) ? await branchName(root) : "",
    user: /\{\{\s*user\s*\}\}/.test(written) ? (process.env.GITHUB_ACTOR ?? userInfo().username) : "",
  };
  const prefix = written
    .replace(/\{\{\s*(branch|user)\s*\}\}/g, (_, name: string) => (values[name] ?? "").replace(/\W+/g, "_"))
    .toLowerCase();
  if (!/^\w{1,100}$/.test(prefix)) {
    throw new UsageError(
      `the schema_prefix of ${target.name} is "${prefix}"`,
      "Use up to 100 letters, digits and underscores, {{ branch }} and {{ user }}.",
    );
  }
  return platformOf(target).inSandbox({ ...target, schema_prefix: prefix }, sandboxFolder(prefix));
}

async function branchName(root: string): Promise<string> {
  const { simpleGit } = await import("simple-git");
  const checkedOut = await simpleGit(root)
    .raw(["branch", "--show-current"])
    .catch(() => "");
  // Pipelines check a pull request out with a detached head, and name its branch in a variable.
  const { GITHUB_HEAD_REF, SYSTEM_PULLREQUEST_SOURCEBRANCH } = process.env;
  const name = checkedOut.trim() || GITHUB_HEAD_REF || SYSTEM_PULLREQUEST_SOURCEBRANCH?.replace("refs/heads/", "");
  if (name) return name;
  throw new UsageError(
    "schema_prefix uses {{ branch }}, but no git branch is checked out",
    "Switch to a branch, or write the prefix out.",
  );
}
