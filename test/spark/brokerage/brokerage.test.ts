import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compare, differences, generate, land } from "../../../examples/brokerage/index.ts";
import { mishaps } from "../../support/mishaps.ts";
import { longTest, REPOSITORY, TestProject, temporaryFolder } from "../../support/project.ts";

const project = new TestProject();
const generated = temporaryFolder();
const compared = (batch) => compare((sql) => project.rows(sql), generated, batch);

beforeAll(() => {
  for (const path of ["lakewright.yml", "models"])
    cpSync(join(REPOSITORY, "examples/brokerage", path), project.path(path), { recursive: true });
  generate(generated, { scale: 4, seed: 1 });
});

async function expectTablesOf(batch) {
  const tables = await compared(batch);
  expect(differences(tables).join("\n")).toBe("");
  expect(tables.filter(({ expected }) => expected > 0)).toHaveLength(14);
}

describe("the brokerage example", () => {
  let historical;

  test("the historical batch gives the expected tables", async () => {
    land(generated, 1, project.root);
    historical = await project.runOk();
    await expectTablesOf(1);
    const warned = historical.steps.filter(({ checks }) => checks.some(({ status }) => status !== "passed"));
    expect(warned.map(({ name }) => name).sort()).toEqual(["dim_customer", "dim_trade"]);
  });

  longTest("so does an incremental batch, which leaves most rows alone", async () => {
    land(generated, 2, project.root);
    const { step } = await project.runOk();
    await expectTablesOf(2);
    for (const name of ["dim_date", "dim_time", "dim_broker"]) expect(step[name].status, name).toBe("unchanged");
    for (const name of ["dim_trade", "fact_cash_balances", "fact_holdings", "fact_prices", "fact_watches"]) {
      const { inserted, updated, deleted } = step[name];
      expect(inserted + updated + deleted, name).toBeLessThan(historical.step[name].inserted / 3);
    }
  });

  longTest("so does one that is killed between the accounts and their facts, and run again", async () => {
    land(generated, 3, project.root);
    project.write(mishaps({ deaths: { "": [1, "after"] }, counted: "^MERGE INTO \\S*dim_account" }));
    const killed = await project.run().catch(() => ({ status: "killed" }));
    project.write(mishaps());
    expect(killed.status).not.toBe("succeeded");
    const behind = (await compared(3)).filter(({ missing }) => missing > 0).map(({ table }) => table);
    expect(behind).toEqual(expect.arrayContaining(["dim_trade", "fact_cash_balances", "fact_holdings"]));
    expect(behind).not.toContain("dim_account");

    await project.runOk();
    await expectTablesOf(3);
  });
});
