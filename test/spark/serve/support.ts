import { afterAll, vi } from "vitest";
import { deploy } from "../../../src/deploy/deploy.ts";
import { TestProject } from "../../support/project.ts";
import { startDatabricks } from "../../support/stand-ins/databricks/index.ts";
import { startPowerBi } from "../../support/stand-ins/power-bi.ts";
import { stubEnv } from "../../unit/databricks/site.ts";

export const DEV = { target: "dev" };
export const CLIENT = "tenant_id: tenant, client_id: client, client_secret: { secret: bi }";

/** A project on the Databricks stand-in, beside one of Power BI with the model BI/Sales. */
export async function servedOnDatabricks(files, options = {}) {
  const powerBi = await startPowerBi([{ name: "BI", models: ["Sales"] }]);
  const standIn = await startDatabricks({ secrets: { bi: powerBi.client.secret }, ...options });
  const project = new TestProject(files);
  stubEnv(standIn.env);
  afterAll(async () => {
    vi.unstubAllEnvs();
    await standIn.stop();
    powerBi.stop();
  });
  const configure = (yaml, target = {}) => {
    const dev = standIn.target({ endpoints: powerBi.endpoints, ...target });
    project.write({ "lakewright.yml": `name: demo\n${yaml}\ntargets:\n  dev: ${dev}\n` });
  };
  /** Deploys and runs. `governed` holds the run's statements about grants, keys and tags. */
  const play = async (options = {}) => {
    await deploy(project.load(), { ...DEV, prune: true });
    standIn.estate({ governed: [] });
    return { ...(await project.run({ ...DEV, ...options })), governed: standIn.estate().governed };
  };
  /** Each as "table (columns)", and for a foreign key "-> parent". */
  const keys = () =>
    Object.entries(standIn.estate().constraints)
      .flatMap(([table, constraints]) =>
        Object.values(constraints).map(
          ({ columns, parent }) => `${table} (${columns})${parent ? ` -> ${parent}` : ""}`,
        ),
      )
      .sort();
  const tagged = () =>
    Object.entries(standIn.estate().tags)
      .flatMap(([table, columns]) => Object.keys(columns).map((column) => `${table}.${column}`))
      .sort();
  return { standIn, powerBi, project, configure, play, keys, tagged };
}

export const statuses = ({ steps }) =>
  Object.fromEntries(steps.map(({ name, status, error }) => [name, error ?? status]));

/** By what they are on, the grants as "principal privilege". */
export const grantsOf = (standIn) =>
  Object.fromEntries(
    Object.entries(standIn.estate().grants)
      .filter(([, grants]) => grants.length > 0)
      .map(([name, grants]) => [name, grants.map((grant) => grant.join(" ")).sort()]),
  );
