/** `grants` and `after` on one target. A sandbox gets only its own grants and refreshes: its rows are for no reader. */
import type { AfterAction, ServedTarget } from "../contract/serving.ts";
import type { Target } from "../project/config.ts";
import type { Project } from "../project/load-project.ts";
import { fillEnvironment } from "../project/resolve-target.ts";
import { afterActions, granteesOf, servingOfProject, servingOfTarget } from "../project/serving/read-serving.ts";

/** For the settings. Undefined where the project file says nothing of it. */
export function servedTarget(project: Project, target: Target): ServedTarget | undefined {
  const { locate, ...written } = servingOfProject(project);
  const shared = { ...fillEnvironment(project, written, []), locate };
  const own = servingOfTarget(project, target.name, target);
  const applies = ({ does }: AfterAction) => !target.schema_prefix || does === "sql";
  const grants = granteesOf(target.schema_prefix ? [own] : [shared, own]);
  const after = [...afterActions(project, shared).filter(applies), ...afterActions(project, own)];
  const served = {
    ...(grants && { grants }),
    ...(after.length > 0 && { after }),
    ...("declare_keys" in target && target.declare_keys === false && { declares_keys: false }),
  };
  return Object.keys(served).length > 0 ? served : undefined;
}
