import { onTestFinished, vi } from "vitest";
import { withWorkspace } from "../../../../src/platforms/open-workspace.ts";
import { TestProject } from "../../project.ts";
import { startFabric } from "./index.ts";

export const ON_PROD = { target: "prod" };

/** For one test: a stand-in whose jobs need no Spark, and a project whose target `prod` is on it. */
export async function projectOnFabric({ files = {}, target = {}, config = "", ...settings } = {}) {
  const fabric = await startFabric({ onJob: () => {}, ...settings });
  for (const [name, value] of Object.entries(fabric.env)) vi.stubEnv(name, value);
  onTestFinished(async () => {
    await fabric.stop();
    vi.unstubAllEnvs();
  });
  const project = new TestProject({ "models/tables/a.sql": "SELECT 1 AS n", ...files });
  const configure = (target, config = "") =>
    project.write({ "lakewright.yml": `name: demo\n${config}\ntargets:\n  prod: ${fabric.target(target)}\n` });
  configure(target, config);
  const use = (work) => withWorkspace(project.load(), ON_PROD, work);
  return { fabric, project, configure, use };
}
