/** The commands of a warehouse in use, on Spark Connect with the refusals of serverless compute. */
import { afterAll, beforeAll, describe, vi } from "vitest";
import { playDayTwo } from "../../support/day-two.ts";
import { RUNS_LONG_TESTS, temporaryFolder } from "../../support/project.ts";
import { startConnectEngine } from "../../support/stand-ins/databricks/connect-engine.ts";
import { startDatabricks } from "../../support/stand-ins/databricks/index.ts";
import { stubEnv } from "../../unit/databricks/site.ts";

const warm = process.env.LAKEWRIGHT_ENGINE_CONNECT;

describe.runIf(RUNS_LONG_TESTS)("on serverless compute", async () => {
  if (!RUNS_LONG_TESTS) return; // a skipped suite is still collected, and nothing would stop the stand-in
  const habits = { upkeep: true, sticky_views: true };
  const standIn = await startDatabricks({ engineHome: warm || temporaryFolder(), habits });
  let stopEngine;

  beforeAll(async () => {
    stubEnv(standIn.env);
    if (!warm) stopEngine = await startConnectEngine(standIn.engineHome);
  });

  afterAll(async () => {
    vi.unstubAllEnvs();
    await Promise.resolve(stopEngine?.()).finally(() => standIn.stop());
  });

  playDayTwo(standIn);
});
