import { existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { renderNotebooks, renderSettings } from "../../../src/generator/render.ts";
import { withWorkspace } from "../../../src/platforms/open-workspace.ts";
import { targetSettings } from "../../../src/platforms/target-settings.ts";
import { TestProject } from "../../support/project.ts";

const statuses = ({ steps }) => Object.fromEntries(steps.map(({ name, status }) => [name, status]));
const appears = (path) => vi.waitUntil(() => existsSync(path), { timeout: 300_000, interval: 100 });

/** A stage notebook that says when it has started, and ends only once the file `go` exists. */
const gate = (project) => ({
  "models/tables/gate.yml": "depends_on: []",
  "models/tables/gate.py": `import os, time
open(${JSON.stringify(project.path("started"))}, "w").close()
while os.path.exists(${JSON.stringify(project.root)}) and not os.path.exists(${JSON.stringify(project.path("go"))}):
    time.sleep(0.1)
dbutils.notebook.exit("opened")`,
});

test("a failure or a timeout skips only what is downstream, and --resume runs just those", async () => {
  const project = new TestProject({
    "models/tables/bad.sql": "SELECT * FROM no.such",
    "models/tables/after_bad.sql": "TABLE gold.bad",
    "models/tables/slow.yml": "timeout: 2",
    "models/tables/slow.sql": "SELECT max(hash(id)) AS h FROM range(0, 9000000000000, 1, 1)",
    "models/tables/after_slow.yml": "depends_on: [slow]\nsource: gold.fine",
    "models/tables/fine.sql": "SELECT 1 AS id",
  });
  const first = await project.cli(["run", "--json"]);
  expect([first.code, first.json().status]).toEqual([1, "failed"]);
  expect(statuses(first.json())).toEqual({
    bad: "failed",
    after_bad: "skipped",
    slow: "failed",
    after_slow: "skipped",
    fine: "succeeded",
  });
  expect(first.json().steps.find(({ name }) => name === "slow").error).toMatch(/timed out after 2 s/);
  expect(first.stderr).toMatch(/fine succeeded in .*1 inserted/);
  const { standing, ...latest } = (await project.cli(["status", "--json"])).json();
  expect(latest).toEqual(first.json());
  expect(standing.tally).toEqual({ failing: 2, held_back: 2, ok: 1 });

  project.write({ "models/tables/bad.sql": "SELECT 2 AS id" });
  const resumed = await project.cli(["run", "--resume", "--exclude", "slow+", "--json"]);
  expect([resumed.code, statuses(resumed.json())]).toEqual([0, { bad: "succeeded", after_bad: "succeeded" }]);
  expect(await project.rows("SHOW TABLES IN gold LIKE 'slow'")).toEqual([]);
  expect((await project.cli(["run", "-s", "nobody"])).code).toBe(2);
});

test("a busy target refuses a second run; a killed run shows as such, and an append is not repeated", async () => {
  const project = new TestProject({
    "models/tables/events.yml": "load: append",
    "models/tables/events.sql": "SELECT 1 AS id",
  });
  project.write(gate(project));
  const running = project.spawn(["run"]);
  await appears(project.path("started"));
  await vi.waitUntil(() => /events succeeded/.test(running.seen.stderr), { timeout: 300_000 });

  const { run: id, status } = (await project.cli(["status", "--json"])).json();
  expect(status).toBe("running");
  expect(await project.cli(["run"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`held by run ${id}, started by`),
  });

  running.child.kill("SIGKILL");
  await vi.waitUntil(async () => (await project.cli(["status", "--json"])).json().status === "killed", {
    timeout: 300_000,
    interval: 1000,
  });
  await vi.waitUntil(async () => (await project.run({ select: ["events"] })).status === "succeeded", {
    timeout: 300_000,
    interval: 1000,
  });
  expect(await project.rows("TABLE gold.events")).toEqual([[1]]);
  expect(await project.rows("SELECT status FROM lakewright.runs ORDER BY started_at")).toEqual([
    ["killed"],
    ["succeeded"],
  ]);
  project.write({ go: "" });
});

test("Ctrl-C cancels the run", async () => {
  const project = new TestProject({ "models/tables/after.yml": "depends_on: [gate]" });
  const running = project.write(gate(project)).spawn(["run", "--json"]);
  await appears(project.path("started"));
  running.child.kill("SIGINT");
  const { code, json } = await running.ended;
  expect([code, json().status, statuses(json())]).toEqual([1, "cancelled", { gate: "failed", after: "skipped" }]);
  project.write({ go: "" });
});

test("an entity's notebook runs alone and exits with its step; query keeps values exact", async () => {
  const project = new TestProject({
    "models/tables/exact.sql":
      "SELECT 9007199254740993 big, 7L small, 1.10 dec, DATE '2026-01-31' day, TIMESTAMP '2026-01-31 10:00:00.000001' at, '=1+1' text",
  });
  const loaded = project.load();
  const { exit_value } = await withWorkspace(loaded, {}, async (workspace) => {
    const settings = renderSettings(await targetSettings(loaded, workspace), "databricks");
    const execution = await workspace.execution(
      [...renderNotebooks(loaded, "databricks"), settings],
      "tables/exact",
      {},
    );
    return (await workspace.engine()).execute(execution);
  });
  expect(JSON.parse(exit_value)).toMatchObject({
    name: "exact",
    status: "succeeded",
    inserted: 1,
    updated: 0,
    deleted: 0,
    error: null,
  });
  expect((await project.cli(["query", "--json", "TABLE gold.exact"])).json()).toEqual([
    {
      big: "9007199254740993",
      small: 7,
      dec: "1.10",
      day: "2026-01-31",
      at: "2026-01-31T10:00:00.000001Z",
      text: "=1+1",
    },
  ]);
  expect((await project.cli(["query", "--csv", "SELECT dec, text, '' e, NULL n FROM gold.exact"])).stdout).toBe(
    `dec,text,e,n\n1.10,'=1+1,"",\n`,
  );
});
