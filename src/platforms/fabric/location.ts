/** The workspace, lakehouse and environment that a target names, found once. */
import { posix } from "node:path";
import { LakewrightError } from "../../errors.ts";
import { createOnce } from "../../http/create-once.ts";
import { HttpError } from "../../http/errors.ts";
import { waitFor } from "../../http/waiting.ts";
import type { Say } from "../../say.ts";
import { type FabricApi, NOT_YET, ROLE_HINT } from "./api.ts";
import type { Dependencies } from "./notebook-text.ts";
import type { FabricTarget } from "./target.ts";
import { GUID } from "./target.ts";

export interface Named {
  id: string;
  displayName: string;
}

export interface WorkspaceInfo extends Named {
  capacityId?: string | null;
}

export interface Lakehouse extends Named {
  properties?: {
    defaultSchema?: string | null;
    sqlEndpointProperties?: { id: string | null; provisioningStatus: string } | null;
  };
}

const SQL_ENDPOINT_DEADLINE_MS = 10 * 60_000;

export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

const pick = <T extends Named>(all: T[], wanted: string) =>
  all.find(({ id, displayName }) => sameName(id, wanted) || displayName === wanted) ??
  all.find(({ displayName }) => sameName(displayName, wanted));

export class FabricLocation {
  readonly api: FabricApi;
  readonly target: FabricTarget;
  /** The files root, in the lakehouse. */
  readonly files: string;
  readonly #say: Say;
  #workspace: Promise<WorkspaceInfo> | undefined;
  #lakehouse: Promise<Lakehouse | undefined> | undefined;
  #environment: Promise<Named | undefined> | undefined;

  constructor(api: FabricApi, target: FabricTarget, say: Say) {
    this.api = api;
    this.target = target;
    this.files = posix.normalize(target.files);
    this.#say = say;
  }

  workspace(): Promise<WorkspaceInfo> {
    this.#workspace ??= this.#findWorkspace();
    return this.#workspace;
  }

  /** A path of the API, under the workspace. */
  async path(rest: string): Promise<string> {
    return `/workspaces/${(await this.workspace()).id}${rest}`;
  }

  /** Undefined until a deploy has created it. */
  lakehouse(): Promise<Lakehouse | undefined> {
    this.#lakehouse ??= this.#findLakehouse();
    return this.#lakehouse;
  }

  async needLakehouse(): Promise<Lakehouse> {
    const lakehouse = await this.lakehouse();
    if (lakehouse) return lakehouse;
    throw new LakewrightError(
      `there is no lakehouse ${this.target.lakehouse} in the workspace ${this.target.workspace}`,
      `\`lakewright deploy -t ${this.target.name}\` creates it.`,
    );
  }

  environment(): Promise<Named | undefined> {
    this.#environment ??= this.#findEnvironment();
    return this.#environment;
  }

  /** Creates the lakehouse if it is missing, and waits for its SQL endpoint, whose id goes into the settings. */
  async prepare(): Promise<void> {
    const { id } = (await this.lakehouse()) ?? (await this.#createLakehouse());
    const path = await this.path(`/lakehouses/${id}`);
    const ready = await waitFor<Lakehouse>("setting up the lakehouse", SQL_ENDPOINT_DEADLINE_MS, async () => {
      const found = await this.api.find<Lakehouse>(path);
      const status = found?.properties?.sqlEndpointProperties?.provisioningStatus;
      return found && (status === "Success" || status === "Failed") ? { done: found } : NOT_YET;
    });
    this.#lakehouse = Promise.resolve(ready);
    checkSchemas(ready);
  }

  /** What a notebook's metadata holds. */
  async binding(): Promise<Dependencies> {
    const workspaceId = (await this.workspace()).id;
    const { id, displayName } = await this.needLakehouse();
    const environment = await this.environment();
    return {
      lakehouse: {
        default_lakehouse: id,
        default_lakehouse_name: displayName,
        default_lakehouse_workspace_id: workspaceId,
        known_lakehouses: [{ id }],
      },
      environment: environment && { environmentId: environment.id, workspaceId },
    };
  }

  /** What a job is told, since the service may drop the binding from a notebook's definition. */
  async runConfiguration(): Promise<object> {
    const [workspace, lakehouse, environment] = [
      await this.workspace(),
      await this.needLakehouse(),
      await this.environment(),
    ];
    return {
      defaultLakehouse: { name: lakehouse.displayName, id: lakehouse.id, workspaceId: workspace.id },
      environment: environment && { id: environment.id, name: environment.displayName },
    };
  }

  async #findWorkspace(): Promise<WorkspaceInfo> {
    const wanted = this.target.workspace;
    const found = GUID.test(wanted)
      ? await this.api.find<WorkspaceInfo>(`/workspaces/${wanted}`)
      : pick(await this.api.list<WorkspaceInfo>("/workspaces"), wanted);
    if (found) return found;
    throw new LakewrightError(`this identity sees no workspace "${wanted}"`, `Check the name. ${ROLE_HINT}`);
  }

  async #findLakehouse(): Promise<Lakehouse | undefined> {
    const wanted = this.target.lakehouse;
    const id = GUID.test(wanted)
      ? wanted
      : pick(await this.api.list<Named>(await this.path("/lakehouses")), wanted)?.id;
    const found = id ? await this.api.find<Lakehouse>(await this.path(`/lakehouses/${id}`)) : undefined;
    if (found || !GUID.test(wanted)) return found;
    throw new LakewrightError(
      `there is no lakehouse with the id ${wanted} in the workspace ${this.target.workspace}`,
      "Check the id, or give a name and deploy will create it.",
    );
  }

  async #findEnvironment(): Promise<Named | undefined> {
    const wanted = this.target.environment;
    if (!wanted) return undefined;
    const found = pick(await this.api.list<Named>(await this.path("/items"), { type: "Environment" }), wanted);
    if (found) return found;
    throw new LakewrightError(
      `there is no environment ${wanted} in the workspace ${this.target.workspace}`,
      "Create and publish it, or remove `environment` from the target.",
    );
  }

  async #createLakehouse(): Promise<Named> {
    const displayName = this.target.lakehouse;
    this.#say(`Creating the lakehouse ${displayName}`);
    const json = { displayName, creationPayload: { enableSchemas: true } };
    const request = { method: "POST" as const, path: await this.path("/lakehouses"), json };
    const create = () => this.api.obtain<Named>(`creating the lakehouse ${displayName}`, request);
    return createOnce(create, () => this.#findLakehouse()).catch(async (error) => {
      // No lock covers this, so another first deploy may have won.
      const theirs = isNameTaken(error) && (await this.#findLakehouse());
      if (theirs) return theirs;
      throw error;
    });
  }
}

export const isNameTaken = (error: unknown): boolean =>
  error instanceof HttpError && /NameAlreadyInUse$/.test(error.code);

export function checkSchemas({ displayName, properties }: Lakehouse): void {
  if (properties?.defaultSchema) return;
  throw new LakewrightError(
    `the lakehouse ${displayName} has no schemas, and Fabric cannot add them to it`,
    "Name a lakehouse that was created with schemas, or a new one for deploy to create.",
  );
}
