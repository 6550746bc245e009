/** What the definitions alone show may go wrong on a Fabric target. */
import type { Project } from "../../project/load-project.ts";
import { firstFew } from "../../wording.ts";
import type { Finding } from "../workspace.ts";
import { type ServingKeys, servingCautions } from "./serving-cautions.ts";

export function fabricCautions(project: Project, target: ServingKeys): Finding[] {
  const ofTables = target.schema_prefix
    ? []
    : [...publishCautions(project.entities), ...viewCautions(project.entities)];
  return [...ofTables, ...servingCautions(project, target)];
}

/** Only of those that nothing in the project reads, which must be meant for someone else. */
function viewCautions(entities: Project["entities"]): Finding[] {
  const read = new Set(entities.flatMap(({ reads }) => reads.map(({ name }) => name)));
  const views = entities.filter((it) => it.kind === "table" && it.isView && !read.has(it.load.table));
  if (views.length === 0) return [];
  return [
    {
      check: "views",
      status: "warning",
      message: `the SQL endpoint and Power BI do not see Spark's views, such as ${firstFew(
        views.map(({ name }) => name),
        5,
      )}`,
      hint: "If they must read one, remove its `load: view`.",
    },
  ];
}

function publishCautions(entities: Project["entities"]): Finding[] {
  const names = entities.filter((it) => "publish" in it && it.publish && !it.publish.client_id).map(({ name }) => name);
  if (names.length === 0) return [];
  return [
    {
      check: "publish",
      status: "warning",
      message: `\`publish\` of ${firstFew(names, 5)} has no credentials, and fails in a run that a service principal starts or schedules`,
      hint: "Such a run's own token does not cover warehouses. Give `publish` a tenant_id, client_id and client_secret.",
    },
  ];
}
