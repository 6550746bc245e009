/** A Databricks workspace on loopback. Its jobs execute the notebooks that were uploaded to it, on a local engine. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Engine } from "../../../../src/platforms/local/engine.ts";
import { inEngineCatalog, workspaceNames } from "../engine.ts";
import { fileFaults } from "../file-faults.ts";
import { cert } from "./certificate.ts";
import { estateRoutes } from "./estate-api.ts";
import { filesRoutes } from "./files-api.ts";
import { isServerless, jobsRoutes } from "./jobs-api.ts";
import { runsRoutes, startRun } from "./runs-api.ts";
import { createDoor } from "./server.ts";
import { CREDENTIALS, signInRoutes } from "./sign-in-api.ts";
import { thriftRoutes } from "./thrift-api.ts";
import { bare, workspaceRoutes } from "./workspace-api.ts";

/** `options` replace fields below, such as `engineHome`, or `execute` and `sql` for a test without Spark. */
export async function startDatabricks(options = {}) {
  return Object.assign(new DatabricksStandIn(), options).start();
}

function declaredPackages({ libraries = [], environment_key }, { environments = [] }) {
  const environment = environments.find((it) => it.environment_key === environment_key);
  const declared = [...(environment?.spec.dependencies ?? []), ...libraries.map(({ pypi }) => pypi?.package ?? "")];
  return { file: join(import.meta.dirname, "packages.py"), options: { declared } };
}

class DatabricksStandIn {
  root = mkdtempSync(join(tmpdir(), "lakewright-databricks-"));
  engineHome = process.env.LAKEWRIGHT_ENGINE;
  catalog = "dev";
  warehouse = "abc123";
  privileges = ["USE_CATALOG", "CREATE_SCHEMA"];
  clusters = {};
  secrets = {};
  ignoresCase = false;
  /** Whether a serverless job that names no environment may run, as those of earlier releases must. */
  picksEnvironment = false;
  /** Whether an exported notebook starts with a note of its environment, which earlier releases take for an edit. */
  notesEnvironment = true;

  /** Source by path, without /Workspace. Change it to edit, add or delete a notebook by hand. */
  notebooks = new Map();
  folders = new Set(["/", "/Shared", "/Users"]);
  /** By id: { job_id, settings }. */
  jobs = new Map();
  runs = new Map();
  tokens = new Set([CREDENTIALS.token]);
  grants = [];
  statements = [];
  /** Each has `line`, such as "POST /api/2.0/workspace/import /Workspace/x", `status` and `json`. */
  requests = [];

  /**
   * Also: throttleEvery, retryAfter, lagMs, tokenSeconds, expiredAs (401 or 403) and refuseSignIn.
   * A rule is { match: RegExp on a request's line, times = 1 } with { status, code, message },
   * { drop: "request" | "reply" } or { before: async () => … }.
   */
  faults = { rules: [] };

  /** For the notebooks' own file calls: { delays, rules }, as file-faults.py describes them. */
  fileFaults = {};

  /** As engine-plugin.py describes them. */
  refusedUrls = [];
  /** The options of habits.py. */
  habits = {};

  #estateFile = join(this.root, "estate.json");
  #lastId = 7_000_000_000_000_000_001n;
  #server;

  async start() {
    mkdirSync(this.file(), { recursive: true });
    writeFileSync(join(this.root, "certificate.pem"), cert);
    const routes = [workspaceRoutes, filesRoutes, jobsRoutes, runsRoutes, estateRoutes, thriftRoutes];
    this.#server = createDoor(this, signInRoutes(this), Object.assign({}, ...routes.map((make) => make(this))));
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.host = `https://127.0.0.1:${this.#server.address().port}`;
    return this;
  }

  /** A target for lakewright.yml, as one line of YAML. */
  target(more = {}) {
    const { host, catalog, warehouse: warehouse_id } = this;
    const places = { files: `/Volumes/${catalog}/raw/files`, folder: "/Workspace/DmBuild", secrets: "lakewright" };
    return JSON.stringify({ platform: "databricks", host, catalog, warehouse_id, ...places, ...more });
  }

  /** For the bin or `vi.stubEnv`. It blanks the developer's own Databricks, Azure and Actions credentials. */
  get env() {
    const own = Object.keys(process.env).filter((name) => /^(DATABRICKS_|ARM_|ACTIONS_ID_)/.test(name));
    return {
      ...Object.fromEntries(own.map((name) => [name, ""])),
      DATABRICKS_TOKEN: CREDENTIALS.token,
      DATABRICKS_CONFIG_FILE: join(this.root, "databrickscfg"),
      NODE_EXTRA_CA_CERTS: join(this.root, "certificate.pem"),
    };
  }

  /** The local path of something under the target's `files`. */
  file(...parts) {
    return join(this.root, "Volumes", this.catalog, "raw/files", ...parts);
  }

  /** The lines of the accepted requests that changed a notebook, a folder or a job. */
  get writes() {
    const changes = /^POST \S+\/(import|mkdirs|delete|create|reset)\b/;
    return this.requests.filter(({ line, status }) => status === 200 && changes.test(line)).map(({ line }) => line);
  }

  /** What Unity Catalog knows and Spark does not, as habits.py and governance.py describe it. `changes` replace its keys. */
  estate(changes = {}) {
    const known = existsSync(this.#estateFile) ? JSON.parse(readFileSync(this.#estateFile, "utf8")) : {};
    writeFileSync(this.#estateFile, JSON.stringify({ ...known, ...changes }));
    return { ...known, ...changes };
  }

  expireTokens() {
    this.tokens.clear();
  }

  /** Starts a job as its trigger would, and gives the notebook's outcome. */
  trigger(name) {
    return startRun(
      this,
      [...this.jobs.values()].find(({ settings }) => settings.name === name),
    ).ended;
  }

  newId() {
    this.#lastId += 2n;
    return this.#lastId;
  }

  async execute({ task, settings, parameters, signal }) {
    const [engine, id] = [await Engine.find(this.engineHome), randomUUID()];
    const serverless = isServerless(task);
    const paths = { "/Volumes": join(this.root, "Volumes") };
    signal.addEventListener("abort", () => engine.call("/interrupt", { id }).catch(() => {}));
    return engine.execute({
      ...{ id, parameters, home: this.root, platform: "databricks" },
      entry: `/Workspace${bare(task.notebook_task.notebook_path)}`,
      notebooks: Object.fromEntries([...this.notebooks].map(([path, text]) => [`/Workspace${path}`, text])),
      secrets: Object.fromEntries(
        Object.entries(this.secrets).map(([key, value]) => [key.replace(/\W/g, "_").toUpperCase(), value]),
      ),
      spark_settings: { "spark.sql.ansi.enabled": "true" },
      plugins: [
        workspaceNames({ catalogs: [this.catalog], paths, serverless, refused_urls: this.refusedUrls }),
        fileFaults(this.fileFaults),
        declaredPackages(task, settings),
        { file: join(import.meta.dirname, "habits.py"), options: { estate: this.#estateFile, ...this.habits } },
        { file: join(import.meta.dirname, "governance.py"), options: { refusals: this.habits.refusals ?? [] } },
      ],
    });
  }

  async sql(statement) {
    const request = { home: this.root, sql: inEngineCatalog(statement, this.catalog), limit: 1_000_000 };
    return (await Engine.find(this.engineHome)).call("/query", request);
  }

  async stop() {
    for (const { cancelling } of this.runs.values()) cancelling.abort();
    this.#server.close();
    this.#server.closeAllConnections();
    if (!process.env.LAKEWRIGHT_TEST_KEEP) rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}
