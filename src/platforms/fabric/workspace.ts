/** A Fabric workspace and one of its lakehouses, as a target. */
import type { Project } from "../../project/load.ts";
import type { Say } from "../../say.ts";
import type { Finding, Placement, QueryResult, RunStart, StartedJob, Workspace } from "../workspace.ts";
import { FabricApi } from "./api.ts";
import { examine } from "./doctor.ts";
import { FabricItems } from "./items.ts";
import { NotebookJob } from "./jobs.ts";
import { Livy } from "./livy.ts";
import { Place } from "./location.ts";
import type { Dependencies } from "./notebook-text.ts";
import { OneLakeFiles, oneLakeClient } from "./onelake.ts";
import { wantedShortcuts } from "./shortcuts.ts";
import { STORAGE_SCOPE, signIn } from "./sign-in.ts";
import type { FabricTarget } from "./target.ts";

/** Stands in a plan for the id of a lakehouse that the deploy will create. */
const NO_ID_YET = "00000000-0000-0000-0000-000000000000";

export class FabricWorkspace implements Workspace {
  readonly target: FabricTarget;
  readonly rendering = "fabric";
  readonly files: OneLakeFiles;
  readonly items: FabricItems;
  readonly #project: Project;
  readonly #place: Place;
  readonly #livy: Livy;
  readonly #signInMethod: string;

  constructor(project: Project, target: FabricTarget, say: Say) {
    const { api, api_scope, onelake } = target.endpoints;
    const { method, hint, tokens } = signIn();
    const shortcuts = () => [...wantedShortcuts(project, target).keys()];
    this.target = target;
    this.#project = project;
    this.#signInMethod = method;
    this.#place = new Place(new FabricApi(api, tokens(api_scope), hint, say), target, say);
    this.#livy = new Livy(this.#place, say);
    this.files = new OneLakeFiles(oneLakeClient(onelake, tokens(STORAGE_SCOPE), hint, say), this.#place, shortcuts);
    this.items = new FabricItems(project, this.#place, this.files);
  }

  async placement(): Promise<Placement> {
    const { endpoints, secrets = "" } = this.target;
    const workspaceId = (await this.#place.workspace()).id;
    const lakehouse = (await this.#place.lakehouse()) ?? { id: NO_ID_YET, displayName: this.target.lakehouse };
    return {
      catalog_name: lakehouse.displayName,
      files_root: `abfss://${workspaceId}@${new URL(endpoints.onelake).host}/${lakehouse.id}/${this.#place.files}`,
      notebook_folder: "",
      secrets,
      platform_details: {
        workspace_id: workspaceId,
        lakehouse_id: lakehouse.id,
        lakehouse_name: lakehouse.displayName,
        sql_endpoint_id: lakehouse.properties?.sqlEndpointProperties?.id ?? "",
        api: endpoints.api.replace(/\/$/, ""),
      },
    };
  }

  /** What binds a notebook to this target's lakehouse, which must exist. */
  binding(): Promise<Dependencies> {
    return this.#place.binding();
  }

  async start(run: RunStart): Promise<StartedJob> {
    const item = await this.#place.path(`/items/${await this.items.orchestrator()}`);
    const job = new NotebookJob(this.#place, item, run);
    await job.submit();
    return job;
  }

  query(sql: string, limit: number): Promise<QueryResult> {
    return this.#livy.query(sql, limit);
  }

  doctor(): Promise<Finding[]> {
    return examine(this.#project, this.#place, this.files, this.#signInMethod);
  }

  close(): Promise<void> {
    return this.#livy.close();
  }
}
