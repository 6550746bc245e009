/** A command line meets a deployment of another version. */
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CONTRACT_VERSION, OLDEST_CONTRACT_VERSION } from "../../../src/contract/constants.ts";
import { LiveDeployment } from "../../../src/contract/state.ts";
import { maintain, rollback, run, status } from "../../../src/index.ts";
import { site, writeResult } from "../databricks/site.ts";

const EARLIER_RUN = "20260101T000000Z-0000";

/** A deployment whose jobs succeed at once, and the commands that start one. */
async function deployed() {
  const made = await site({ target: { warehouse_id: undefined } });
  const { standIn, project, on } = made;
  standIn.execute = async ({ parameters }) => writeResult(standIn, parameters.run_id);
  await made.deploy();
  writeResult(standIn, EARLIER_RUN);
  const path = standIn.file("_lakewright/demo/dev/live.json");
  const live = () => LiveDeployment.parse(JSON.parse(readFileSync(path, "utf8")));
  return {
    ...made,
    live,
    recordAs: (contract) => writeFileSync(path, JSON.stringify({ ...live(), contract })),
    starters: [
      () => run(project.load(), on),
      () => maintain(project.load(), on),
      () => rollback(project.load(), { ...on, run: EARLIER_RUN }),
    ],
  };
}

test("a deploy records the version, and a deployment without one has the first", async () => {
  const { live, recordAs, starters } = await deployed();
  expect(live().contract).toBe(CONTRACT_VERSION);
  recordAs(undefined);
  for (const start of starters) expect(await start()).toMatchObject({ status: "succeeded" });
});

test.each([
  ["newer", CONTRACT_VERSION + 1, /^dev was deployed by a newer Lakewright/, /^Upgrade Lakewright/],
  ["too old", OLDEST_CONTRACT_VERSION - 1, /too old for this one/, /^Run `lakewright deploy -t dev`/],
])("no run starts on a deployment that is %s, and status warns", async (_, contract, message, hint) => {
  const { standIn, project, on, said, recordAs, starters } = await deployed();
  recordAs(contract);
  for (const start of starters)
    await expect(start()).rejects.toMatchObject({
      message: expect.stringMatching(message),
      hint: expect.stringMatching(hint),
    });
  expect(standIn.runs.size).toBe(0);

  for (const which of [{}, { run: EARLIER_RUN }]) {
    said.length = 0;
    expect(await status(project.load(), { ...on, ...which })).toMatchObject({ run: EARLIER_RUN });
    expect(said).toEqual([expect.stringMatching(/^This may be incomplete, as dev was deployed by/)]);
  }
});

test("a deploy is the way out of a deployment that is too old", async () => {
  const { deploy, live, recordAs, starters } = await deployed();
  recordAs(OLDEST_CONTRACT_VERSION - 1);
  await deploy();
  expect(live().contract).toBe(CONTRACT_VERSION);
  expect(await starters[0]()).toMatchObject({ status: "succeeded" });
});
