/** A Databricks workspace as a target. */
import { LakewrightError, UsageError } from "../../errors.ts";
import type { Project } from "../../project/load-project.ts";
import type { Say } from "../../say.ts";
import { statedAddresses } from "../stated-addresses.ts";
import type {
  Finding,
  ProbeSite,
  QueryResult,
  RunStart,
  StartedJob,
  Workspace,
  WorkspaceSettings,
} from "../workspace.ts";
import { computeOf } from "./compute.ts";
import { type Connection, connect } from "./connection.ts";
import { diagnose } from "./doctor.ts";
import { DatabricksItems } from "./items.ts";
import { startRun } from "./job-run.ts";
import { desiredJobs } from "./job-settings.ts";
import { Jobs } from "./jobs.ts";
import { type DatabricksLocation, locationOf } from "./location.ts";
import { makeVolume } from "./make-volume.ts";
import { Notebooks } from "./notebooks.ts";
import { pythonPackages } from "./packages.ts";
import { databricksProbeSite } from "./probe-site.ts";
import type { DatabricksTarget } from "./target.ts";
import { Volume } from "./volume.ts";
import type { Warehouse } from "./warehouse.ts";

export class DatabricksWorkspace implements Workspace {
  readonly target: DatabricksTarget;
  readonly rendering = "databricks";
  readonly files: Volume;
  readonly items: DatabricksItems;
  readonly queryLog: Workspace["queryLog"];
  readonly #project: Project;
  readonly #say: Say;
  readonly #location: DatabricksLocation;
  readonly #connection: Connection;
  readonly #jobs: Jobs;
  #warehouse: Promise<Warehouse> | undefined;

  constructor(project: Project, target: DatabricksTarget, say: Say) {
    this.target = target;
    this.#project = project;
    this.#say = say;
    this.#location = locationOf(project, target);
    this.#connection = connect(target, say);
    const { http, profile } = this.#connection;
    this.#jobs = new Jobs(http, say);
    this.files = new Volume(http, this.#location.files);
    this.items = new DatabricksItems({
      notebooks: new Notebooks(http, this.#location.folder),
      jobs: this.#jobs,
      volume: this.files,
      makeVolume: () => makeVolume(http, this.#location.files, say),
      desiredJobs: (defining) => desiredJobs(defining, target, this.#location),
    });
    if (profile.warehouse_id)
      this.queryLog = async (sql, parameters) => (await this.#sql()).execute(sql, parameters, Number.POSITIVE_INFINITY);
  }

  async workspaceSettings(): Promise<WorkspaceSettings> {
    const { files: files_root, folder: notebook_folder } = this.#location;
    const { catalog: catalog_name, secrets = "" } = this.target;
    return {
      catalog_name,
      files_root,
      notebook_folder,
      secrets,
      platform_details: statedAddresses(this.target.endpoints),
    };
  }

  async start(run: RunStart): Promise<StartedJob> {
    const { http, profile } = this.#connection;
    const job = await this.#jobs.find(this.#location.job);
    if (job) return startRun(http, job, profile.host, run);
    const hint = `Run \`lakewright deploy -t ${this.target.name}\`. If someone else has, ask for CAN MANAGE RUN on the job.`;
    throw new LakewrightError(`${profile.host} has no job "${this.#location.job}" that you can see`, hint);
  }

  async query(sql: string, limit: number): Promise<QueryResult> {
    return (await this.#sql()).query(sql, limit);
  }

  doctor(): Promise<Finding[]> {
    return diagnose({
      ...this.#connection,
      project: this.#project,
      target: this.target,
      location: this.#location,
      files: this.files,
    });
  }

  probeSite(name: string): ProbeSite {
    const compute = computeOf(this.target, pythonPackages(this.#project));
    return databricksProbeSite(this.#connection, `${this.#location.folder}/${name}`, compute);
  }

  async close(): Promise<void> {
    await (await this.#warehouse)?.close();
  }

  /** The driver is slow to load, so only a command that queries does. */
  #sql(): Promise<Warehouse> {
    const id = this.#connection.profile.warehouse_id;
    if (!id) throw new UsageError(`the target ${this.target.name} has no SQL warehouse`, "Set warehouse_id: on it.");
    this.#warehouse ??= import("./warehouse.ts").then(
      ({ Warehouse }) => new Warehouse(this.#connection, id, this.target.catalog, this.#say),
    );
    return this.#warehouse;
  }
}
