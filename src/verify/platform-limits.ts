import { platformOf } from "../platforms/index.ts";
import type { Project } from "../project/load-project.ts";

export interface PlatformLimit {
  target: string;
  message: string;
  hint: string | undefined;
}

/** What `grants` and `after` ask for that a target's platform cannot do. These are no faults: other targets may. */
export function platformLimits(project: Project): PlatformLimit[] {
  return Object.entries(project.config.targets).flatMap(([name, target]) =>
    (platformOf(target).cautions?.(project, target) ?? [])
      .filter(({ check }) => check === "grants" || check === "after")
      .map(({ message, hint }) => ({ target: name, message, hint })),
  );
}
