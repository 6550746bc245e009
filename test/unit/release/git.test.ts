import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectAtRef } from "../../../src/git/project-at-ref.ts";
import { checkoutRevision, requireBranch, revisionLabel } from "../../../src/git/revision.ts";
import { loadProject } from "../../../src/project/load-project.ts";
import { TestProject, temporaryFolder } from "../../support/project.ts";
import { commit, git } from "./repository.ts";

const A = { "models/tables/a.sql": "SELECT 1 AS id" };
const namesAt = (root, ref) => projectAtRef({ root }, ref, ({ entities }) => entities.map(({ name }) => name));
const admit = async (root) => requireBranch(root, "prod", "main", await checkoutRevision(loadProject(root)));

test("a project in a subfolder, with models beside it, is read from git and the checkout is left alone", async () => {
  const repository = new TestProject({ ...A, "my lake/lakewright.yml": "name: sub\nmodels: ../models\n" });
  const root = repository.path("my lake");
  const first = commit(repository.root);
  expect(revisionLabel(await checkoutRevision(loadProject(root)))).toBe(first.slice(0, 7));
  repository.write({ "models/tables/b.sql": "SELECT 2 AS id" });
  git(repository.root, "add", "--all");
  expect(await namesAt(root, "main")).toEqual(["a"]);
  expect(existsSync(await projectAtRef({ root }, "HEAD", (then) => then.root))).toBe(false);
  expect(git(repository.root, "status", "--short")).toBe("A  models/tables/b.sql");
  expect(revisionLabel(await checkoutRevision(loadProject(root)))).toBe(`${first.slice(0, 7)}-dirty`);
});

test("no repository, no commit, an unknown ref and one like an option each get one line", async () => {
  const { root } = new TestProject(A);
  expect(await checkoutRevision(loadProject(root))).toEqual({ commit: null, uncommitted: [] });
  await expect(namesAt(root, "main")).rejects.toThrow(/^reading the project at "main" needs a git repository.*$/);
  await expect(admit(root)).rejects.toThrow(/^prod takes only a clean commit of main, so it needs a git repository.*$/);
  git(root, "init", "--initial-branch=main");
  await expect(admit(root)).rejects.toThrow("nothing is committed yet");
  commit(root);
  for (const ref of ["nope", "", "main..main", "HEAD:models", "^main", "a\nb"])
    await expect(namesAt(root, ref)).rejects.toThrow(`has no branch, tag or commit ${JSON.stringify(ref)}`);
  await expect(namesAt(root, "--all")).rejects.toThrow('"--all" is not a git ref: none starts with a dash');
});

test("a branch's target takes its clean commits, also with a detached head, and nothing else", async () => {
  const project = new TestProject({ ...A, ".gitignore": "secret.sql\n" });
  const first = commit(project.root);
  commit(project.root);
  git(project.root, "switch", "--detach", first);
  project.write({ "notes.txt": "not part of the project" });
  await admit(project.root);
  project.write({ "models/tables/secret.sql": "SELECT 3 AS id" });
  await expect(admit(project.root)).rejects.toThrow("uncommitted changes in models/tables/secret.sql");
  project.write({ "models/tables/secret.sql": null, "models/tables/a.sql": "SELECT 2 AS id" });
  await expect(admit(project.root)).rejects.toThrow("uncommitted changes in models/tables/a.sql");
  commit(project.root);
  await expect(admit(project.root)).rejects.toThrow("is not on that branch");
});

test("a shallow clone works at its tip, and says so where it lacks history", async () => {
  const { root } = new TestProject(A);
  const first = commit(root);
  commit(root);
  const clone = join(temporaryFolder(), "clone");
  git(root, "clone", "--depth=1", `file://${root}`, clone);
  git(clone, "switch", "--detach");
  git(clone, "branch", "--delete", "main");
  await admit(clone);
  expect(await namesAt(clone, "origin/main")).toEqual(["a"]);
  await expect(namesAt(clone, first)).rejects.toThrow("this shallow clone has no commit");
});
