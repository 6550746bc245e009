/** `after` on Fabric and locally. The grants of a published table are in export/publish.test.ts. */
import { describe, expect, onTestFinished, test } from "vitest";
import { deploy } from "../../../src/deploy/deploy.ts";
import { RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";
import { ON_PROD, projectOnFabric } from "../../support/stand-ins/fabric/project.ts";
import { startPowerBi } from "../../support/stand-ins/power-bi.ts";
import { statuses } from "./support.ts";

const AFTER = "after: [{ refresh: { semantic_model: Sales } }, { refresh: sql_endpoint }]";

describe.runIf(RUNS_LONG_TESTS)("after", () => {
  test("on Fabric refreshes the endpoint, then each model, and lets no token out", async () => {
    const files = {
      "models/tables/a.yml": AFTER,
      "models/tables/b.sql": "SELECT 2 AS n",
      "models/tables/b.yml": AFTER,
    };
    const { fabric, project, configure } = await projectOnFabric({ files, onJob: undefined });
    const powerBi = await startPowerBi([
      { id: fabric.workspace.id, name: "Sales", models: ["Sales"] },
      { name: "Pro/../'s", models: ["Small?"], isOnDedicatedCapacity: false },
    ]);
    onTestFinished(powerBi.stop);
    powerBi.tokens.add(fabric.notebookToken);
    const after = [{ refresh: { semantic_model: "Small?", workspace: "Pro/../'s" } }];
    configure({ after, endpoints: { api: fabric.api, onelake: fabric.onelake, ...powerBi.endpoints } });
    await deploy(project.load(), ON_PROD);
    const syncs = () => fabric.requests.filter(({ line }) => line.endsWith("/refreshMetadata")).length;

    fabric.syncFailures = { "gold.b": "The table is corrupt." };
    expect(statuses(await project.run(ON_PROD))).toMatchObject({
      "refresh sql_endpoint": expect.stringContaining("cannot read gold.b: The table is corrupt."),
      "refresh model Sales": "Skipped because refresh sql_endpoint failed.",
    });
    expect([syncs(), powerBi.refreshes]).toEqual([1, []]);

    Object.assign(fabric, { syncFailures: {} });
    powerBi.forbids = true;
    const refused = await project.run(ON_PROD);
    expect(refused.step["refresh model Sales"].error).toMatch(/Power BI answered 403.*Contributor role/);
    expect(JSON.stringify(refused)).not.toContain(fabric.notebookToken);

    powerBi.forbids = false;
    expect(statuses(await project.run(ON_PROD))).toEqual({
      ...{ a: "unchanged", b: "unchanged" },
      ...{ "refresh model Sales": "succeeded", "refresh model Pro/../'s/Small?": "succeeded" },
    });
    expect([syncs(), powerBi.refreshes.map(({ model }) => model).sort()]).toEqual([2, ["Sales", "Small?"]]);
  });

  test("locally runs statements in a sandbox's tables, passes over the rest, and fails with its exit code", async () => {
    const project = new TestProject({
      "lakewright.yml": `
name: demo
vars: { label: "it's" }
grants: { select: [analysts] }
after: [{ sql: "SELECT assert_true(count(*) = 2) FROM gold.a" }]
targets:
  local: { platform: local, schema_prefix: me_, after: [{ refresh: { semantic_model: Sales } }] }`,
      "models/tables/a.sql": "SELECT 'x' AS label",
      "models/tables/a.yml": `
after:
  - sql: ANALYZE TABLE {{ target_table }} COMPUTE STATISTICS
  - sql: UPDATE gold.a SET label = {{ var("label") }}`,
    });
    const { code, json } = await project.cli(["run", "--json"]);
    expect([code, statuses(json())]).toEqual([
      1,
      {
        ...{ a: "succeeded", "after a 1": "succeeded", "after a 2": "succeeded" },
        "after the project": expect.stringMatching(/^lakewright.yml: .*is not true/),
        "refresh model Sales": "Skipped because after the project failed.",
      },
    ]);
    expect(await project.rows("TABLE me_gold.a")).toEqual([["it's"]]);
    project.write({ "lakewright.yml": project.read("lakewright.yml").replace("= 2", "= 1") });
    expect(statuses(await project.run({ resume: true }))).toEqual({
      "after the project": "succeeded",
      "refresh model Sales": "unchanged",
    });
  });
});
