/** A Fabric workspace and one of its lakehouses, as a target. */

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
import { FabricApi } from "./api.ts";
import { diagnose } from "./doctor.ts";
import { FabricItems } from "./items.ts";
import { NotebookJob } from "./jobs.ts";
import { Livy } from "./livy.ts";
import { FabricLocation } from "./location.ts";
import type { Dependencies } from "./notebook-text.ts";
import { OneLakeFiles, oneLakeClient } from "./onelake.ts";
import { fabricProbeSite } from "./probe-site.ts";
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
  readonly #location: FabricLocation;
  readonly #livy: Livy;
  readonly #signInMethod: string;

  constructor(project: Project, target: FabricTarget, say: Say) {
    const { api, api_scope, onelake } = target.endpoints;
    const { method, hint, tokens } = signIn();
    const shortcuts = () => [...wantedShortcuts(project, target).keys()];
    this.target = target;
    this.#project = project;
    this.#signInMethod = method;
    this.#location = new FabricLocation(new FabricApi(api, tokens(api_scope), hint, say), target, say);
    this.#livy = new Livy(this.#location, say);
    this.files = new OneLakeFiles(oneLakeClient(onelake, tokens(STORAGE_SCOPE), hint, say), this.#location, shortcuts);
    this.items = new FabricItems(project, this.#location, this.files);
  }

  async workspaceSettings(): Promise<WorkspaceSettings> {
    const { endpoints, secrets = "" } = this.target;
    const workspaceId = (await this.#location.workspace()).id;
    const lakehouse = (await this.#location.lakehouse()) ?? { id: NO_ID_YET, displayName: this.target.lakehouse };
    return {
      catalog_name: lakehouse.displayName,
      files_root: `abfss://${workspaceId}@${new URL(endpoints.onelake).host}/${lakehouse.id}/${this.#location.files}`,
      notebook_folder: "",
      secrets,
      platform_details: {
        workspace_id: workspaceId,
        lakehouse_id: lakehouse.id,
        lakehouse_name: lakehouse.displayName,
        sql_endpoint_id: lakehouse.properties?.sqlEndpointProperties?.id ?? "",
        api: endpoints.api.replace(/\/$/, ""),
        ...statedAddresses(endpoints),
      },
    };
  }

  /** What binds a notebook to this target's lakehouse, which must exist. */
  binding(): Promise<Dependencies> {
    return this.#location.binding();
  }

  async start(run: RunStart): Promise<StartedJob> {
    const item = await this.#location.path(`/items/${await this.items.orchestrator()}`);
    const job = new NotebookJob(this.#location, item, run);
    await job.submit();
    return job;
  }

  query(sql: string, limit: number): Promise<QueryResult> {
    return this.#livy.query(sql, limit);
  }

  doctor(): Promise<Finding[]> {
    return diagnose(this.#project, this.#location, this.files, this.#signInMethod);
  }

  probeSite(name: string): ProbeSite {
    return fabricProbeSite(this.#location, name, [...wantedShortcuts(this.#project, this.target).keys()]);
  }

  close(): Promise<void> {
    return this.#livy.close();
  }
}
