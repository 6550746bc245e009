/** What the definitions ask for that a Databricks target cannot do. */
import type { Project } from "../../project/load-project.ts";
import { refreshesOn } from "../../project/serving/on-target.ts";
import type { Finding } from "../workspace.ts";
import type { DatabricksTarget } from "./target.ts";

export function databricksCautions(
  project: Project,
  target: Pick<DatabricksTarget, "schema_prefix" | "after">,
): Finding[] {
  return refreshesOn(project, target).flatMap(({ refresh, client_id }): Finding[] => {
    const warning = (message: string, hint: string): Finding[] => [
      { check: "after", status: "warning", message, hint },
    ];
    if (typeof refresh !== "object")
      return warning(
        "Databricks has no SQL endpoint to refresh, so `refresh: sql_endpoint` is passed over",
        "A SQL warehouse sees each commit at once. Move the entry to the Fabric target that needs it.",
      );
    if (client_id && refresh.workspace) return [];
    return warning(
      `the refresh of ${refresh.semantic_model} will fail, as a Databricks job has no Power BI identity or workspace`,
      "Give it a workspace, and the entry a tenant_id, client_id and client_secret.",
    );
  });
}
