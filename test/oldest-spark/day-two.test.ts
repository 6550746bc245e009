/** The commands of a warehouse in use, on Spark 3.5 behind the Fabric stand-in. */
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { columnGraph } from "../../src/verify/lineage/column-graph.ts";
import { edgesOf, QUERIES, STAGES } from "../spark/lineage/queries.ts";
import { playDayTwo } from "../support/day-two.ts";
import { RUNS_LONG_TESTS, TestProject } from "../support/project.ts";
import { startFabric } from "../support/stand-ins/fabric/index.ts";
import { unmetPrerequisite, useOldestEngine } from "./oldest-engine.ts";

vi.setConfig({ testTimeout: 900_000 });

const ONLY_IN_SPARK_4 = ["left_out", "recursion"];
const isPlayed = RUNS_LONG_TESTS && !unmetPrerequisite();

describe.runIf(isPlayed)("on Spark 3.5", () => {
  let releaseEngine;
  beforeAll(async () => {
    releaseEngine = await useOldestEngine();
  });
  afterAll(() => releaseEngine?.());

  test("lineage says the same of each query as on Spark 4", async () => {
    const config = `name: demo\ntargets: { local: { platform: local, spark: "3.5" } }`;
    const graph = await columnGraph(new TestProject({ ...STAGES, "lakewright.yml": config }).load());
    expect(graph.unknown.map(({ entity }) => entity).sort()).toEqual(ONLY_IN_SPARK_4);
    for (const [name, [, edges]] of Object.entries(QUERIES))
      if (!ONLY_IN_SPARK_4.includes(name)) expect.soft(edgesOf(graph, name).sort(), name).toEqual(edges.toSorted());
  });

  describe("on Fabric", async () => {
    if (!isPlayed) return; // a skipped suite is still collected, and nothing would stop the stand-in
    const fabric = await startFabric({ runtime: "1.3" });
    beforeAll(() => void Object.assign(process.env, fabric.env));
    afterAll(() => fabric.stop());

    playDayTwo(fabric, { spark: "3.5" });
  });
});
