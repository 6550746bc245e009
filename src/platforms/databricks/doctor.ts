/** Checks what a deploy and a run need of a workspace. It starts no compute, and leaves nothing behind. */

import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import type { Project } from "../../project/load-project.ts";
import { secretsOf } from "../../project/secrets.ts";
import { type Diagnosis, runCheck } from "../finding.ts";
import type { FileStore, Finding } from "../workspace.ts";
import { databricksCautions } from "./cautions.ts";
import { type Connection, isMissing } from "./connection.ts";
import { desiredJobs } from "./job-settings.ts";
import { JOBS_API } from "./jobs.ts";
import type { DatabricksLocation } from "./location.ts";
import type { DatabricksTarget } from "./target.ts";

export interface Patient extends Connection {
  project: Project;
  target: DatabricksTarget;
  location: DatabricksLocation;
  files: FileStore;
}

const warning = (message: string, hint: string): Diagnosis => ({ status: "warning", message, hint });
const failed = (message: string, hint: string): Diagnosis => ({ status: "failed", message, hint });

const OLDEST_RUNTIME = 15.4;
const unlessMissing = <T>(reply: Promise<T>) =>
  reply.catch((error) => (isMissing(error) ? undefined : Promise.reject(error)));

export async function diagnose(patient: Patient): Promise<Finding[]> {
  const { http, signIn, profile } = patient;
  let me = { userName: "", groups: [] as { display?: string }[] };
  const first = await runCheck("sign-in", async () => {
    me = { ...me, ...(await http.get<object>("/api/2.0/preview/scim/v2/Me")) };
    return `${me.userName} on ${profile.host}, by ${signIn.method}`;
  });
  if (first.status === "failed") return [first];
  const names = [me.userName, ...me.groups.map(({ display }) => display)];
  const checks = { catalog: () => catalog(patient, names), files, folder, jobs, compute, warehouse, secrets };
  return [
    first,
    ...(await Promise.all(Object.entries(checks).map(([name, check]) => runCheck(name, () => check(patient))))),
    ...databricksCautions(patient.project, patient.target),
  ];
}

/** `names` are the caller's own, then its groups'. */
async function catalog({ http, target }: Patient, names: (string | undefined)[]): Promise<Diagnosis> {
  const [api, name] = ["/api/2.1/unity-catalog", encodeURIComponent(target.catalog)];
  const found = await unlessMissing(http.get<{ owner?: string }>(`${api}/catalogs/${name}`));
  if (!found)
    return failed(
      `there is no catalog ${target.catalog}`,
      `Check catalog: on the target, or run CREATE CATALOG \`${target.catalog}\`.`,
    );
  if (found.owner && names.includes(found.owner)) return `${target.catalog} is yours`;
  type Grants = { privilege_assignments?: { privileges?: { privilege?: string }[] }[] };
  const grants = await http.get<Grants>(`${api}/effective-permissions/catalog/${name}`, { principal: names[0] });
  const held = (grants.privilege_assignments ?? []).flatMap(({ privileges = [] }) =>
    privileges.map(({ privilege }) => privilege),
  );
  const lacking = ["USE_CATALOG", "CREATE_SCHEMA"].filter(
    (right) => !held.includes(right) && !held.includes("ALL_PRIVILEGES"),
  );
  if (lacking.length === 0) return `you may create schemas in ${target.catalog}`;
  const rights = lacking.join(", ").replaceAll("_", " ");
  const hint = `GRANT ${rights} ON CATALOG \`${target.catalog}\` TO \`${names[0]}\`. CREATE SCHEMA is not needed where every schema, lakewright too, exists.`;
  return warning(`no grant of ${rights} on ${target.catalog} was found`, hint);
}

async function files({ files, location }: Patient): Promise<Diagnosis> {
  const probe = `_lakewright/doctor-${randomUUID()}`;
  await files.write(probe, "");
  await files.read(probe).finally(() => files.remove(probe));
  return `you may read and write ${location.files}`;
}

async function folder({ http, location }: Patient): Promise<Diagnosis> {
  for (let path = location.folder; path !== "/Workspace"; path = posix.dirname(path)) {
    const found = await unlessMissing(http.get<{ object_type?: string }>("/api/2.0/workspace/get-status", { path }));
    if (!found) continue;
    if (found.object_type !== "DIRECTORY" && found.object_type !== "REPO")
      return failed(`${path} is not a folder`, "Choose another folder:.");
    if (!`${location.folder}/`.startsWith("/Workspace/Shared/"))
      return path === location.folder ? `${path} exists` : `deploy will make ${location.folder}`;
    return warning(
      `every user of the workspace can edit notebooks in ${location.folder}`,
      "For production, set folder: to one with narrower rights.",
    );
  }
  return warning(
    `${location.folder} does not exist, and only an admin can make a folder at the top`,
    "If deploy is refused, have it made and shared with you.",
  );
}

async function jobs({ http, project, target, location }: Patient): Promise<Diagnosis> {
  await http.get(`${JOBS_API}/list`, { name: location.job });
  return desiredJobs(project, target, location)
    .map(({ name }) => name)
    .join(", ");
}

async function compute({ http, target }: Patient): Promise<Diagnosis> {
  if (target.compute === "serverless") return "serverless; whether it is enabled shows at the first deploy";
  const cluster =
    "new_cluster" in target.compute
      ? target.compute.new_cluster
      : await unlessMissing(http.get<Record<string, unknown>>("/api/2.1/clusters/get", target.compute));
  if (!cluster) return failed("there is no cluster with this cluster_id", "Copy the id from the cluster's URL.");
  const version = String(cluster.spark_version ?? "");
  if (!cluster.policy_id && !(version && (cluster.node_type_id || cluster.instance_pool_id)))
    return failed("the cluster lacks spark_version or node_type_id", "Give both, or a policy_id that does.");
  if (Number.parseFloat(version) < OLDEST_RUNTIME)
    return failed(`the cluster has runtime ${version}`, `Use Databricks Runtime ${OLDEST_RUNTIME} or later.`);
  if (/^(NONE|LEGACY)/.test(String(cluster.data_security_mode)))
    return failed(
      "the cluster's access mode has no Unity Catalog",
      "Set data_security_mode to SINGLE_USER or USER_ISOLATION.",
    );
  return `a cluster with runtime ${version || "by its policy"}`;
}

async function warehouse({ http, profile }: Patient): Promise<Diagnosis> {
  if (!profile.warehouse_id)
    return warning("no warehouse is set, so `query` will not work", "Set warehouse_id: on the target.");
  const { name, state } = await http.get<Record<string, string>>(
    `/api/2.0/sql/warehouses/${encodeURIComponent(profile.warehouse_id)}`,
  );
  return `${name} is ${state?.toLowerCase()}`;
}

async function secrets({ http, project, target }: Patient): Promise<Diagnosis> {
  const scope = target.secrets;
  const wanted = secretsOf(project, target);
  if (wanted.length === 0) return "the project reads none";
  if (!scope)
    return failed(
      `the project reads ${wanted.join(", ")}, and the target names no scope`,
      "Set secrets: on the target.",
    );
  const found = await unlessMissing(http.get<{ secrets?: { key: string }[] }>("/api/2.0/secrets/list", { scope }));
  if (!found) return failed(`there is no secret scope ${scope}`, `Run \`databricks secrets create-scope ${scope}\`.`);
  const lacking = wanted.filter((name) => !found.secrets?.some(({ key }) => key.toLowerCase() === name.toLowerCase()));
  if (lacking.length === 0) return `${scope} has ${wanted.join(", ")}`;
  return failed(
    `the scope ${scope} lacks ${lacking.join(", ")}`,
    `Run \`databricks secrets put-secret ${scope} ${lacking[0]}\`.`,
  );
}
