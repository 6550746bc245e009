import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { onTestFinished, vi } from "vitest";
import { deploy } from "../../../src/deploy/deploy.ts";
import { plan } from "../../../src/deploy/plan.ts";
import { withWorkspace } from "../../../src/platforms/open-workspace.ts";
import { TestProject } from "../../support/project.ts";
import { startDatabricks } from "../../support/stand-ins/databricks/index.ts";

export const stubEnv = (env) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
};

/** A stand-in without Spark, and a project whose target `dev` is on it. Both end with the test. */
export async function site({ target = {}, yaml = "", files = {}, ...options } = {}) {
  const standIn = await startDatabricks(options);
  const project = new TestProject({ "models/tables/a.sql": "SELECT 1 AS id", ...files });
  const said = [];
  const on = { target: "dev", say: (line) => said.push(line) };
  const configure = (more, rest = "") =>
    project.write({ "lakewright.yml": `name: demo\n${rest}\ntargets:\n  dev: ${standIn.target(more)}\n` });
  configure(target, yaml);
  stubEnv(standIn.env);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    return standIn.stop();
  });
  return {
    ...{ standIn, project, said, on, configure },
    use: (work) => withWorkspace(project.load(), on, work),
    deploy: (more = {}) => deploy(project.load(), { ...on, ...more }),
    changes: async () => (await plan(project.load(), on)).changes.map(({ action, name }) => `${action} ${name}`),
    job: (name = "demo (dev)") => [...standIn.jobs.values()].find(({ settings }) => settings.name === name),
  };
}

/** Does what the orchestrator does last. */
export function writeResult(standIn, run, more = {}) {
  const file = standIn.file(`_lakewright/demo/dev/runs/${run}.json`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify({ run, status: "succeeded", action: "run", notes: [], steps: [], ...more }));
}
