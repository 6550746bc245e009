import type { Entity } from "../../project/kinds/index.ts";
import type { Project } from "../../project/load-project.ts";
import { personalOfStep } from "../../project/personal/personal-columns.ts";
import { Call, unlessBare } from "../python.ts";

/** The runtime's `Personal`, for a step that reads or writes a personal column. */
export function personalCall(entity: Entity, project: Project): Call | undefined {
  const masked = personalOfStep(project, entity);
  const exported = entity.kind === "export" ? entity.tables : [];
  const atSource = Object.fromEntries(exported.flatMap(({ table, personal }) => (personal ? [[table, personal]] : [])));
  return masked && new Call("Personal", { all_but: masked.allBut, at_source: unlessBare(atSource) }, [masked.columns]);
}
