import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { deploy } from "../../../src/deploy/deploy.ts";
import { plan } from "../../../src/deploy/plan.ts";
import { renderNotebooks } from "../../../src/generator/render.ts";
import { ON_PROD, projectOnFabric } from "../../support/stand-ins/fabric/project.ts";

const CREATE = /^POST .*\/notebooks$/;
const apply = (project, options = {}) => deploy(project.load(), { ...ON_PROD, ...options });
const changes = async (project) =>
  (await plan(project.load(), ON_PROD)).changes.map((one) => `${one.action} ${one.name}`);
const schedules = (fabric, name) => [...fabric.notebook(name).schedules.values()];
const folderOf = (fabric, name) => fabric.folders.get(fabric.notebook(name).folderId).displayName;

test("a plan writes nothing; the first deploy creates the lakehouse and binds the rendered notebooks to it", async () => {
  const { fabric, project, use } = await projectOnFabric({ pageSize: 2, target: { environment: "drivers" } });
  const environment = fabric.addEnvironment("drivers");
  expect(await changes(project)).toContain("create tables/a");
  expect([...fabric.writes(), ...fabric.writes("onelake")]).toEqual([]);

  await apply(project);
  const { id, hasSchemas, sqlEndpoint } = fabric.lakehouse();
  expect(hasSchemas).toBe(true);
  expect(folderOf(fabric, "demo_a")).toBe("tables");
  const withoutBinding = (text) => text.replace(/^# META {3}"dependencies": [\s\S]*?^# META \}/m, "");
  for (const { name, text } of renderNotebooks(project.load(), "fabric")) {
    const { source } = fabric.notebook(name);
    expect(withoutBinding(source)).toBe(withoutBinding(text));
    expect(source).toContain(`"default_lakehouse": "${id}"`);
    expect(source).toContain(`"environmentId": "${environment.id}"`);
  }
  expect((await use((workspace) => workspace.workspaceSettings())).platform_details).toEqual({
    ...{ workspace_id: fabric.workspace.id, lakehouse_id: id, lakehouse_name: "sales" },
    ...{ sql_endpoint_id: sqlEndpoint, api: fabric.api },
  });
  expect(fabric.notebook("demo__settings").source).toContain(sqlEndpoint);
  expect(await changes(project)).toEqual([]);
});

test("the service's own rewriting is no edit; a person's edit, rename, rebinding and deletion are", async () => {
  const files = Object.fromEntries(["b", "c", "d"].map((name) => [`models/tables/${name}.sql`, "SELECT 2 AS n"]));
  const normalise = (source) => source.replace(/# METADATA \*{20}\n\n(# META .*\n)+/g, "").replaceAll("\n", "\r\n");
  const { fabric, project } = await projectOnFabric({ files, normalise });
  await apply(project);
  expect(await changes(project)).toEqual([]);

  fabric.addNotebook("scratch");
  fabric.deleteNotebook("demo_a");
  fabric.notebook("demo_b").source += "\n# CELL ********************\n\nprint('by hand')\n";
  fabric.notebook("demo_c").displayName = "mine";
  const binding = `# META ${JSON.stringify({ dependencies: { lakehouse: { default_lakehouse: randomUUID() } } })}`;
  const d = fabric.notebook("demo_d");
  d.source = d.source.replace("\n", `\n# METADATA ********************\n\n${binding}\n`);
  expect(await changes(project)).toEqual(["create tables/a", "edited tables/b", "edited tables/c", "edited tables/d"]);
  await expect(apply(project)).rejects.toThrow(/someone has edited/);

  await apply(project, { force: true, prune: true });
  expect(await changes(project)).toEqual([]);
  expect(fabric.notebookNames().filter((name) => !name.includes("__"))).toEqual([
    "demo_a",
    "demo_b",
    "demo_c",
    "demo_d",
    "scratch",
  ]);
});

test("a rename and back waits for the held name; a change of case or kind keeps the only copy", async () => {
  const { fabric, project } = await projectOnFabric();
  const move = (from, to, more = {}) => {
    project.write({ [`models/${from}.sql`]: null }).write({ [`models/${to}.sql`]: "SELECT 1 AS n", ...more });
    return apply(project, { prune: true });
  };
  await apply(project);
  await move("tables/a", "tables/b");
  await move("tables/b", "tables/a");
  const refusals = fabric.requests.filter(({ line, status }) => CREATE.test(line) && status >= 400);
  expect(refusals.map(({ status }) => status)).toEqual([409, 400]);

  const { id } = fabric.notebook("demo_a");
  await move("tables/a", "tables/A");
  await move("tables/A", "facts/A", { "models/facts/A.yml": "load: replace" });
  expect(fabric.notebookNames().filter((name) => !name.includes("__"))).toEqual(["demo_A"]);
  expect([fabric.notebook("demo_A").id, folderOf(fabric, "demo_A")]).toEqual([id, "facts"]);
  expect(await changes(project)).toEqual([]);
});

test("a slow create is awaited, a failed one is named, and a rerun sends only what is missing", async () => {
  const { fabric, project } = await projectOnFabric({ files: { "models/tables/b.sql": "SELECT 2 AS n" } });
  fabric.fault(({ json }) => json?.displayName === "demo_a", { pendingPolls: 12 });
  fabric.fault(({ json }) => json?.displayName === "demo_b", { failWith: "InternalError" });
  await expect(apply(project)).rejects.toThrow(/notebook demo_b failed \(InternalError\)/);
  expect(fabric.notebook("demo_a")).toBeDefined();

  fabric.requests.length = 0;
  await apply(project);
  const sent = fabric.requests.filter(({ service, isWrite }) => service === "api" && isWrite);
  expect(sent.map(({ json }) => json.displayName)).toEqual(["demo_b", "demo__settings"]);
});

test("250 notebooks get through throttling and lost replies once each, and are not sent again", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 249 }, (_, n) => [`models/tables/t${n}.sql`, `SELECT ${n} AS n`]),
  );
  const { fabric, project } = await projectOnFabric({ files, target: { trigger: { file_arrival: true } } });
  const drops = [CREATE, /^POST .*\/lakehouses$/, /^POST .*\/folders$/, /^POST .*\/schedules$/].map((line) =>
    fabric.fault(line, { drop: true }),
  );
  const throttle = fabric.fault(/./, { status: 429, retryAfter: 0.005, every: 20 });
  await apply(project);
  expect(drops.map(({ hits }) => hits)).toEqual([1, 1, 1, 1]);
  expect(throttle.hits).toBeGreaterThan(25);
  const accepted = fabric.requests.filter(({ line, status }) => CREATE.test(line) && status === 202);
  expect(accepted.map(({ json }) => json.displayName).sort()).toEqual(fabric.notebookNames());
  expect(fabric.notebookNames().filter((name) => !name.includes("__"))).toHaveLength(250);
  expect(schedules(fabric, "demo__run")).toHaveLength(1);

  fabric.faults.length = fabric.requests.length = 0;
  await apply(project);
  expect([...fabric.writes(), ...fabric.writes("onelake")]).toEqual([]);
});

test("triggers become schedules, which are updated in place and leave other people's alone", async () => {
  const config = "jobs: { quick: { select: [a], trigger: { file_arrival: true, every: 20 } } }";
  const trigger = { cron: "0 5 1,15 * *", timezone: "Europe/Berlin" };
  const { fabric, project, configure } = await projectOnFabric({ config, target: { trigger } });
  await apply(project);
  const [first] = schedules(fabric, "demo__run");
  expect(schedules(fabric, "demo__run").map(({ configuration }) => configuration)).toMatchObject(
    [1, 15].map((dayOfMonth) => ({ localTimeZoneId: "W. Europe Standard Time", occurrence: { dayOfMonth } })),
  );
  expect(first.executionData.configuration.defaultLakehouse.id).toBe(fabric.lakehouse().id);
  expect(fabric.notebook("demo__job_quick").source).toContain('\njob = "quick"\n');
  expect(schedules(fabric, "demo__job_quick")).toMatchObject([{ configuration: { type: "Cron", interval: 20 } }]);

  const theirs = { ...first, id: randomUUID(), configuration: { ...first.configuration, times: ["09:00"] } };
  fabric.notebook("demo__run").schedules.set(theirs.id, theirs);
  first.enabled = false;
  expect(await changes(project)).toEqual(["edited run"]);

  fabric.refusesScheduleData = true;
  configure({ trigger: { cron: "0 6 * * *" } });
  await apply(project, { force: true, prune: true });
  expect(schedules(fabric, "demo__run")).toMatchObject([
    { id: first.id, enabled: true, configuration: { type: "Daily", times: ["06:00"] } },
    theirs,
  ]);
  expect(fabric.notebook("demo__job_quick")).toBeUndefined();
});

test("a format's shortcut is created, repointed and pruned, and uploads stay inside it", async () => {
  const connection = randomUUID();
  const format = (subpath, folder = "drop") =>
    `files: landing/${folder}/*.csv\ncolumns: { n: int }\nshortcut: { location: "https://acct.dfs.core.windows.net", subpath: ${subpath}, connection_id: ${connection} }`;
  const { fabric, project, use } = await projectOnFabric({
    files: { "models/formats/f.yml": format("/in"), "x.csv": "n\n" },
  });
  fabric.connections.set(connection, { id: connection });
  const shortcuts = () => [...fabric.lakehouse().shortcuts.values()];
  await apply(project);
  expect(shortcuts()).toMatchObject([
    { path: "Files/landing", name: "drop", target: { adlsGen2: { subpath: "/in" } } },
  ]);
  await use(({ files }) => files.upload("landing/drop/x.csv", project.path("x.csv")));

  await apply(project.write({ "models/formats/f.yml": format("other/") }));
  expect(shortcuts()).toMatchObject([{ target: { adlsGen2: { subpath: "/other" } } }]);
  project.write({ "models/formats/g.yml": format("/in", "drop/deeper") });
  await expect(apply(project)).rejects.toThrow(/g.yml: its shortcut at landing\/drop\/deeper overlaps/);
  await apply(project.write({ "models/formats/f.yml": null, "models/formats/g.yml": null }), { prune: true });
  expect(shortcuts()).toEqual([]);
});

test("a sandbox does not take over the notebooks of the project's deployment in the same workspace", async () => {
  const { fabric, project, configure, use } = await projectOnFabric();
  await apply(project);
  configure({ schema_prefix: "try_" });
  fabric.requests.length = 0;
  await expect(apply(project, { force: true })).rejects.toThrow(/did not create/);
  expect(fabric.writes()).toEqual([]);
  expect((await use((workspace) => workspace.workspaceSettings())).files_root).toMatch(/\/Files\/sandboxes\/try_$/);
});
