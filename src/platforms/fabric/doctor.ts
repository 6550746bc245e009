/** What stands between a target and its first run, in the order in which it has to be mended. */

import { randomUUID } from "node:crypto";
import { LakewrightError } from "../../errors.ts";
import { hasStatus } from "../../http/errors.ts";
import type { Project } from "../../project/load.ts";
import { failedFinding, findingOf, type Verdict } from "../finding.ts";
import type { FileStore, Finding } from "../workspace.ts";
import { scheduleItems } from "./items.ts";
import { checkSchemas, type Named, type Place } from "./location.ts";
import { wantedShortcuts } from "./shortcuts.ts";

const OLDEST_RUNTIME = 1.3;
/** Nothing else can be learned when one of these fails. */
const FOUNDATIONS = ["sign-in", "workspace"];

export async function examine(project: Project, place: Place, files: FileStore, method: string): Promise<Finding[]> {
  const { target, api } = place;
  const checks: Record<string, () => Promise<Verdict | undefined>> = {
    "sign-in": () => api.http.get("/workspaces").then(() => `Signed in with ${method}`),
    workspace: () => place.workspace().then(({ displayName, id }) => `${displayName} (${id})`),
    capacity: () => capacity(place),
    lakehouse: () => lakehouse(place),
    rights: () => rights(place, files),
    runtime: () => runtime(place),
    environment: async () => (await place.environment())?.displayName,
    schedules: async () => {
      const { length } = scheduleItems(project, target.trigger);
      return length ? `Every trigger can be scheduled; that takes ${length} of Fabric's schedules` : undefined;
    },
    shortcuts: () => connections(project, place),
  };
  const findings: Finding[] = [];
  for (const [check, look] of Object.entries(checks)) {
    try {
      const verdict = await look();
      if (verdict) findings.push(findingOf(check, verdict));
    } catch (error) {
      findings.push(failedFinding(check, error));
      if (FOUNDATIONS.includes(check)) break;
    }
  }
  return findings;
}

async function capacity(place: Place): Promise<Verdict> {
  const { capacityId } = await place.workspace();
  if (!capacityId)
    throw new LakewrightError("the workspace has no capacity", "Assign a Fabric capacity in the workspace's settings.");
  const visible = await place.api
    .list<Named & { sku: string; state: string }>("/capacities")
    .catch((error) => (hasStatus(error, 401, 403) ? [] : Promise.reject(error)));
  const found = visible.find(({ id }) => id.toLowerCase() === capacityId.toLowerCase());
  if (!found) return "Assigned; this identity cannot see whether it is running";
  if (found.state === "Active") return `${found.displayName} (${found.sku}) is running`;
  throw new LakewrightError(`the capacity ${found.displayName} is paused`, "Resume it in the Azure portal.");
}

async function lakehouse(place: Place): Promise<Verdict> {
  const found = await place.lakehouse();
  if (found) checkSchemas(found);
  if (found) return `${found.displayName}, with schemas`;
  const { lakehouse: name, name: target } = place.target;
  return {
    status: "warning",
    message: `${name} does not exist yet`,
    hint: `\`lakewright deploy -t ${target}\` creates it.`,
  };
}

/** A Contributor may not list roles, so the right to write is tried out. */
async function rights(place: Place, files: FileStore): Promise<Verdict> {
  if (!(await place.lakehouse())) {
    const hint = "Deploy needs the Contributor role in the workspace.";
    return { status: "warning", message: "The right to write cannot be tried before the lakehouse exists", hint };
  }
  const probe = `_lakewright/doctor-${randomUUID()}`;
  await files.write(probe, "");
  await files.remove(probe);
  return `This identity can write under ${place.files}`;
}

async function runtime(place: Place): Promise<Verdict | undefined> {
  if (place.target.environment) return undefined; // it brings its own
  type Settings = { environment?: { runtimeVersion?: string } };
  const version = (await place.api.http.get<Settings>(await place.path("/spark/settings"))).environment?.runtimeVersion;
  if (!version) return "The workspace's default";
  if (Number.parseFloat(version) >= OLDEST_RUNTIME) return `Runtime ${version}`;
  throw new LakewrightError(
    `the workspace's runtime is ${version}`,
    `Choose ${OLDEST_RUNTIME} or later in the workspace's Spark settings.`,
  );
}

async function connections(project: Project, place: Place): Promise<Verdict | undefined> {
  const shortcuts = [...wantedShortcuts(project, place.target)];
  for (const [folder, { connectionId }] of shortcuts) {
    const path = `/connections/${encodeURIComponent(connectionId)}`;
    if ((await place.api.http.request({ method: "GET", path, allow: [403, 404] })).status === 200) continue;
    throw new LakewrightError(
      `this identity sees no connection ${connectionId}, which ${folder} needs`,
      "Create it under Manage connections and gateways, and share it with this identity.",
    );
  }
  return shortcuts.length > 0 ? "Every shortcut's connection is there" : undefined;
}
