/** The `grants` and `after` that a Fabric target cannot carry out. */
import type { Entity } from "../../project/kinds/index.ts";
import type { Project } from "../../project/load-project.ts";
import { grantedOn, refreshesOn } from "../../project/serving/on-target.ts";
import { firstFew } from "../../wording.ts";
import type { Finding } from "../workspace.ts";
import type { FabricTarget } from "./target.ts";

export type ServingKeys = Pick<FabricTarget, "schema_prefix" | "grants" | "after">;

const named = (entities: Entity[]) =>
  firstFew(
    entities.map(({ name }) => name),
    5,
  );

export function servingCautions(project: Project, target: ServingKeys): Finding[] {
  const findings: Finding[] = [];
  const warn = (check: string, message: string, hint: string) =>
    findings.push({ check, status: "warning", message, hint });
  const isPublished = (entity: Entity) => !target.schema_prefix && "publish" in entity && entity.publish;
  const inLakehouse = grantedOn(project, target, "select").filter((entity) => !isPublished(entity));
  if (inLakehouse.length > 0)
    warn(
      "grants",
      `Spark on Fabric has no GRANT, so \`grants\` gives nobody access to ${named(inLakehouse)}`,
      "Share the lakehouse or use a OneLake security role. A table with `publish` gets its grants in the warehouse.",
    );
  const writable = grantedOn(project, target, "modify");
  if (writable.length > 0)
    warn(
      "grants",
      `on Fabric, \`modify\` lets nobody write ${named(writable)}`,
      "Give them the Contributor role. In a warehouse they may only read, as each publish replaces the rows.",
    );
  if (refreshesOn(project, target).some(({ refresh, client_id }) => refresh === "sql_endpoint" && !client_id))
    warn(
      "after",
      "`refresh: sql_endpoint` has no credentials, and fails in a run that a service principal starts or schedules",
      "Such a run's own token does not cover it. Give the entry a tenant_id, client_id and client_secret.",
    );
  return findings;
}
