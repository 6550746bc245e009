import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { writeCi } from "../../../src/deploy/ci/write-ci.ts";
import { TestProject } from "../../support/project.ts";
import { actionlint, NO_ACTIONLINT } from "./actionlint.ts";
import { commit, git } from "./repository.ts";

const DEV = `  dev: { platform: databricks, host: "\${DEV_HOST}", catalog: dev, files: /Volumes/dev/raw/files }\n`;
const PROD = "  prod: { platform: fabric, workspace: Sales, lakehouse: sales, branch: release/live }\n";
const SANDBOX = DEV.replace("dev: {", 'trial: { schema_prefix: "{{ branch }}_",');

async function written(system, targets, folder = ".") {
  const repository = new TestProject({
    [`${folder}/lakewright.yml`]: `name: demo\n${targets && `targets:\n${targets}`}`,
    [`${folder}/models/tables/a.sql`]: "SELECT 1 AS id",
  });
  commit(repository.root);
  const root = repository.path(folder);
  const result = await writeCi(root, system);
  const file = resolve(root, result.written[0]);
  return { ...result, root, file, pipeline: parse(readFileSync(file, "utf8")) };
}

test.for([
  ["no targets", "", ".", ["check", "plan", "deploy", "release"]],
  ["only dev", DEV, ".", ["check", "plan", "deploy"]],
  ["dev and a sandbox", DEV + SANDBOX, ".", ["check", "plan", "diff", "deploy"]],
  ["only prod", PROD, ".", ["check", "plan", "release"]],
  ["both, in a subfolder", DEV + PROD, "data lake", ["check", "plan", "deploy", "release"]],
])("the workflow for %s passes actionlint", { timeout: 600_000 }, async ([, targets, folder, jobs], { skip }) => {
  const { file, pipeline } = await written("github", targets, folder);
  expect(Object.keys(pipeline.jobs)).toEqual(jobs);
  expect(readFileSync(file, "utf8")).not.toMatch(/secrets\./);
  skip(!actionlint(), NO_ACTIONLINT);
  expect(execFileSync(actionlint(), [file], { encoding: "utf8" })).toBe("");
});

test("a workflow lies at the top of the repository, follows the targets, and is never overwritten", async () => {
  const { pipeline, root, written: paths } = await written("github", DEV + PROD, "lake");
  expect(paths).toEqual(["../.github/workflows/lakewright-demo.yml"]);
  expect(pipeline).toMatchObject({
    on: { push: { branches: ["release/live"] } },
    defaults: { run: { "working-directory": "lake" } },
    jobs: { release: { environment: "prod", env: { DEV_HOST: `\${{ vars.DEV_HOST }}` } } },
  });
  expect(await writeCi(root, "github")).toMatchObject({ written: [], kept: paths });
});

test("Azure's pipeline holds the same commands, each signed in as its stage", async () => {
  const [azure, github] = await Promise.all(["azure", "github"].map((system) => written(system, DEV + PROD + SANDBOX)));
  const commands = (pipeline) =>
    JSON.stringify(pipeline)
      .match(/lakewright \w+( -[\w -]+)?/g)
      .map((line) => line.trim());
  expect(commands(azure.pipeline)).toEqual(commands(github.pipeline));
  expect(github.pipeline.jobs.diff.steps.at(-2).run).toContain(
    "lakewright diff 'changed:origin/release/live+' -t trial --against dev --samples 0 --markdown",
  );
  const [release] = azure.pipeline.stages.at(-1).jobs;
  expect(release.environment).toBe("prod");
  expect(release.strategy.runOnce.deploy.steps.at(-1).inputs.azureSubscription).toBe("lakewright-prod");
});

test("where only a writer can read the workspace, no pull request gets an identity", async () => {
  const [github, azure] = [await written("github", PROD), await written("azure", PROD)];
  expect(github.pipeline.jobs.plan).not.toHaveProperty("environment");
  expect(github.pipeline.jobs.plan.permissions).not.toHaveProperty("id-token");
  expect(readFileSync(azure.file, "utf8")).not.toContain("lakewright-plan");

  const plan = azure.pipeline.stages[0].jobs[1].steps.at(-1).bash;
  const asked = () => {
    const script = `lakewright() { echo "$@"; }\n${plan}\ncat "$AGENT_TEMPDIRECTORY/plan-prod.md"`;
    const env = { ...process.env, AGENT_TEMPDIRECTORY: azure.root };
    return execFileSync("bash", ["-c", script], { cwd: azure.root, env, encoding: "utf8" });
  };
  expect(asked()).toContain("plan -t prod --against origin/release/live --markdown");
  for (const tag of ["demo/prod/2026-b", "demo/prod/2025-a", "demo/test/2027-c"]) git(azure.root, "tag", tag);
  expect(asked()).toContain("plan -t prod --against demo/prod/2026-b --markdown");
});

test("a target whose name a shell would read is refused", async () => {
  await expect(written("github", DEV.replace("dev:", '"dev; ls":'))).rejects.toThrow('cannot hold the name "dev; ls"');
});
