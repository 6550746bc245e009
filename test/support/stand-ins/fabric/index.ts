/**
 * A Fabric workspace on loopback. It keeps state, refuses what the real one would not understand, and runs the
 * uploaded notebooks on the tests' engine.
 *
 *   const fabric = await startFabric();
 *   Object.assign(process.env, fabric.env);        // or project.cli(args, fabric.env)
 *   project.write({ "lakewright.yml": `name: demo\ntargets:\n  prod: ${fabric.target()}\n` });
 *   await fabric.stop();                           // throws if any request broke the contract
 */
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rowObjects } from "../../../../src/run/query.ts";
import { inEngineCatalog } from "../engine.ts";
import { addItem, addLakehouse, deleteItem, ofType } from "./item-routes.ts";
import { startJob } from "./job-routes.ts";
import { listen, serviceServer } from "./server.ts";
import { engine, homeOf } from "./spark.ts";
import { endpointTables } from "./sql-endpoint.ts";

/** Without `onJob`, jobs run on the engine. With it, `onJob(job)` is the job, which fails if it throws. */
export async function startFabric(settings = {}) {
  const fabric = Object.assign(new FabricStandIn(), settings);
  await fabric.start();
  return fabric;
}

class FabricStandIn {
  capacity = { id: randomUUID(), displayName: "small", sku: "F2", state: "Active" };
  workspace = { id: randomUUID(), displayName: "Sales", capacityId: this.capacity.id };
  runtime = "2.0";
  /** By upper-case name. */
  secrets = {};
  onJob = undefined;
  pageSize = 50;
  /** How often an operation says "Running" first. */
  pendingPolls = 0;
  /** How many times a deleted item's name is refused. */
  nameHeldFor = 2;
  sessionsAtOnce = Number.POSITIVE_INFINITY;
  /** What each job's first polls wrongly say. */
  earlyPolls = ["missing", "failed"];
  /** Or Viewer, who may list and nothing else. */
  role = "Contributor";
  /** As where the tenant or the capacity lets only some groups create Fabric items, and a principal is in none. */
  mayCreateItems = true;
  /** An uploaded file is dated back by this much, so that no test waits out `settle`. */
  uploadAgeSeconds = 60;
  /** Options of habits.py. */
  habits = { executors_have_mount: true, refuses_temp_view_writes: false };
  /** Options of ../file-faults.py. */
  fileFaults = {};
  /** Further plugins of the engine. */
  plugins = [];
  refusesScheduleData = false;
  /** What the service does to a notebook's source as it stores it. */
  normalise = (source) => source;

  /** Each has `service` (api or onelake), `line` ("POST /v1/…"), `json`, `isWrite` and `status`. */
  requests = [];
  violations = [];
  jobs = [];
  faults = [];
  root = mkdtempSync(join(tmpdir(), "lakewright-fabric-"));
  items = new Map();
  folders = new Map();
  /** By id. One with `mayDelete: false` makes its shortcuts refuse removals. */
  connections = new Map();
  sessions = new Map();
  operations = new Map();
  heldNames = new Map();
  uncommitted = new Map();
  tokens = new Map();
  env = { FAB_TOKEN: this.issueToken("api"), FAB_TOKEN_ONELAKE: this.issueToken("onelake") };
  /** What a notebook gets for the audience pbi. Power BI takes it too. */
  notebookToken = this.issueToken("api");
  /** By `schema.table`, why the SQL endpoint cannot read it. */
  syncFailures = {};
  #servers = [];

  async start() {
    const otherHost = createServer((request, reply) => {
      this.violations.push(`${request.url}: a Location on another host was followed`);
      reply.writeHead(400).end();
    });
    this.#servers = [serviceServer(this, "api"), serviceServer(this, "onelake"), otherHost];
    const [api, onelake, other] = await Promise.all(this.#servers.map(listen));
    Object.assign(this, { api: `http://${api}/v1`, onelake: `http://${onelake}`, otherHost: `http://${other}` });
  }

  async stop() {
    for (const server of this.#servers) server.close().closeAllConnections();
    if (!process.env.LAKEWRIGHT_TEST_KEEP) rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
    if (this.violations.length > 0) throw new Error(`Requests broke Fabric's contract:\n${this.violations.join("\n")}`);
  }

  /** A target for lakewright.yml, as one line of YAML. */
  target(more = {}) {
    const endpoints = { api: this.api, onelake: this.onelake };
    return JSON.stringify({ platform: "fabric", workspace: "Sales", lakehouse: "sales", endpoints, ...more });
  }

  /**
   * Disturbs the requests whose line matches `on` (or for which it is true): `times` of them, or `every` nth.
   * `status`, `code`, `retryAfter` refuse it; `drop` acts and then hangs up; `delayMs` and `before` hold it up;
   * `pendingPolls` and `failWith` (an error code) change its operation or Livy session. The returned fault counts its `hits`.
   */
  fault(on, how) {
    const fault = { on, seen: 0, hits: 0, every: 1, times: how.every ? Number.POSITIVE_INFINITY : 1, ...how };
    this.faults.push(fault);
    return fault;
  }

  issueToken(service) {
    const token = `token-${randomUUID()}`;
    this.tokens.set(token, { service });
    return token;
  }

  /** With 403, the refusal is a web page. */
  expireTokens(status = 401) {
    for (const token of this.tokens.values()) token.expired ??= status;
  }

  /** The lines of the requests that changed something. */
  writes(service = "api") {
    return this.requests.filter((one) => one.isWrite && one.service === service).map(({ line }) => line);
  }

  notebookNames() {
    return ofType(this, "Notebook")
      .map(({ displayName }) => displayName)
      .sort();
  }

  /** Change its `source` or `displayName` to edit it as a person would. */
  notebook(name) {
    return ofType(this, "Notebook").find(({ displayName }) => displayName === name);
  }

  addNotebook(displayName, code = "print(1)") {
    const source = `# Fabric notebook source\n\n# CELL ${"*".repeat(20)}\n\n${code}\n`;
    return addItem(this, { type: "Notebook", displayName, source });
  }

  deleteNotebook(name) {
    deleteItem(this, this.notebook(name));
  }

  addEnvironment(displayName) {
    return addItem(this, { type: "Environment", displayName });
  }

  addLakehouse(name = "sales", hasSchemas = true) {
    return addLakehouse(this, name, hasSchemas);
  }

  lakehouse(name = "sales") {
    return ofType(this, "Lakehouse").find(({ displayName }) => displayName === name);
  }

  /** Where a path under the lakehouse's Files lies on disk. */
  file(path = "", lakehouse = "sales") {
    return join(this.root, this.lakehouse(lakehouse).id, "Files", path);
  }

  /** Starts a notebook with no parameters and no configuration, and gives the ended job. */
  async runNotebook(name, invokeType = "Manual") {
    const job = startJob(this, this.notebook(name), invokeType);
    await job.ended;
    return job;
  }

  /** As a schedule would that passes none of its execution data. */
  fireSchedule(name) {
    if (this.notebook(name).schedules.size === 0) throw new Error(`${name} has no schedule`);
    return this.runNotebook(name, "Scheduled");
  }

  endpointTables(lakehouse = "sales") {
    return endpointTables(homeOf(this, this.lakehouse(lakehouse)));
  }

  /** Rows as objects, straight from the engine. */
  async sql(sql, lakehouse = "sales") {
    const query = { home: homeOf(this, this.lakehouse(lakehouse)), sql: inEngineCatalog(sql, lakehouse), limit: 1e6 };
    return rowObjects(await (await engine()).call("/query", query));
  }
}
