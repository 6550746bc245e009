import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { stateOf } from "../../../src/platforms/databricks/job-run.ts";
import { run } from "../../../src/run/run.ts";
import { recentRuns, status } from "../../../src/run/status.ts";
import { CREDENTIALS } from "../../support/stand-ins/databricks/sign-in-api.ts";
import { site, stubEnv, writeResult } from "./site.ts";

async function deployed(execute) {
  const made = await site({ execute: async (work) => execute(work, made.standIn) });
  await made.deploy();
  return { ...made, run: (more) => run(made.project.load(), { ...made.on, ...more }) };
}

const useSecret = () =>
  stubEnv({
    DATABRICKS_TOKEN: "",
    DATABRICKS_CLIENT_ID: CREDENTIALS.clientId,
    DATABRICKS_CLIENT_SECRET: CREDENTIALS.clientSecret,
  });

test("a run starts once after a lost reply, and outlasts an early not-found", async () => {
  const { standIn, run, said } = await deployed(({ parameters }, at) => writeResult(at, parameters.run_id));
  standIn.faults.rules.push(
    { match: /run-now/, drop: "reply" },
    { match: /runs\/get/, status: 400, message: "Run 1 does not exist." },
  );
  expect((await run()).status).toBe("succeeded");
  expect(standIn.runs.size).toBe(1);
  expect(said.join()).toContain("/jobs/7000000000000000003/runs/7000000000000000005");
});

test.for([401, 403])("a token that expires during a run, shown as %i, is renewed", async (expiredAs) => {
  const { standIn, run } = await deployed(({ parameters }, at) => {
    at.expireTokens();
    writeResult(at, parameters.run_id);
  });
  useSecret();
  standIn.faults.expiredAs = expiredAs;
  expect((await run()).status).toBe("succeeded");
  expect(standIn.grants).toEqual(["secret", "secret"]);
});

test("when renewal fails, the run is named and its state is unknown", async () => {
  const { run } = await deployed((_, at) => {
    at.expireTokens();
    at.faults.refuseSignIn = true;
  });
  useSecret();
  const result = await run();
  expect(result.status).toBe("unknown");
  expect(result.error).toMatch(new RegExp(`${result.run} .*runs/7000000000000000005`));
});

test("a start that is never confirmed names the run that may be going", async () => {
  const { standIn, run } = await deployed(() => {});
  stubEnv({ LAKEWRIGHT_RETRY_SECONDS: "0" });
  standIn.faults.rules.push({ match: /run-now/, drop: "reply" });
  const { hint } = await run().catch((error) => error);
  expect(hint).toContain(`Run ${[...standIn.runs.values()][0].parameters.run_id} may have started`);
});

test("a notebook that fails before it writes a result gives its own exception", async () => {
  const { run } = await deployed(() => ({ failure: "NameError: name 'x' is not defined" }));
  expect(await run()).toMatchObject({ status: "failed", error: "NameError: name 'x' is not defined" });
});

test("Ctrl-C cancels the run in the workspace", async () => {
  const { standIn, project } = await deployed(({ signal }) => once(signal, "abort"));
  const { child, seen, ended } = project.spawn(["run", "-t", "dev", "--json"], standIn.env);
  await vi.waitFor(() => expect(seen.stderr).toContain("Started run"), { timeout: 50_000 });
  child.kill("SIGINT");
  const { json, stdout, stderr } = await ended;
  expect(json().status).toBe("cancelled");
  expect([...standIn.runs.values()][0].shown.state.result_state).toBe("CANCELED");
  expect(stdout + stderr).not.toContain(CREDENTIALS.token);
});

test("a run before any deploy says to deploy", async () => {
  const { project, on } = await site();
  await expect(run(project.load(), on)).rejects.toMatchObject({ hint: expect.stringContaining("deploy -t dev") });
});

test.for([
  [{ state: { life_cycle_state: "INTERNAL_ERROR", result_state: "FAILED" } }, "failed"],
  [{ state: { life_cycle_state: "SKIPPED" } }, "failed"],
  [{ state: { life_cycle_state: "TERMINATED", result_state: "SUCCESS" } }, "succeeded"],
  [{ status: { state: "TERMINATED", termination_details: { code: "SUCCESS_WITH_FAILURES" } } }, "failed"],
  [
    { status: { state: "TERMINATED", termination_details: { code: "CANCELED" } }, state: { result_state: "TIMEDOUT" } },
    "failed",
  ],
  [{ status: { state: "QUEUED" } }, "queued"],
  [{ status: { state: "SOMETHING_NEW" } }, "running"],
])("%j is %s", ([reply, phase]) => expect(stateOf(reply).phase).toBe(phase));

test("status binds the run's id, and takes from files the runs that the log lacks", async () => {
  const logged = { run: "20260101T000000Z-aaaa", status: "failed", started_at: "2026-01-01T00:00:00.000Z" };
  const columns = ["log", "record"].map((name) => ({ name, type: "string" }));
  const sql = async (text) => ({ columns, rows: text.includes("AND run =") ? [] : [["runs", JSON.stringify(logged)]] });
  const { standIn, project, on, said } = await site({ sql });
  writeResult(standIn, "20260102T000000Z-bbbb", { started_at: "2026-01-02T00:00:00.000Z" });
  expect((await recentRuns(project.load(), { ...on, count: 5 })).map((it) => it.status)).toEqual([
    "succeeded",
    "failed",
  ]);

  await expect(status(project.load(), { ...on, run: "x' OR true --" })).rejects.toThrow("there is no run");
  expect(standIn.statements.at(-1)).toEqual({
    statement: expect.not.stringContaining("OR true"),
    parameters: ["demo", "x' OR true --"],
  });
  expect(said).toEqual([]);

  standIn.faults.rules.push({ match: /POST \/sql/, status: 403 });
  expect((await status(project.load(), on)).run).toBe("20260102T000000Z-bbbb");
  expect(said).toEqual([expect.stringContaining("refused (403)")]);
});
