/** What a project asks of the compute beyond what every project does. */
import type { ProbeRequest } from "../../contract/probe.ts";
import type { Target } from "../../project/config.ts";
import { fillVariables, urlScheme } from "../../project/exports/url.ts";
import { packagesOf } from "../../project/formats/packages.ts";
import type { Project } from "../../project/load-project.ts";
import { secretsOf } from "../../project/secrets.ts";

type Needs = Pick<ProbeRequest, "secrets" | "packages" | "publishes" | "drivers">;

export function projectNeeds(project: Project, target: Target): Needs {
  const vars = { ...project.config.vars, ...target.vars };
  return {
    secrets: secretsOf(project, target),
    packages: packagesOf(project.entities).map(({ name }) => name),
    publishes: project.entities.some((entity) => "publish" in entity && entity.publish),
    drivers: project.entities.flatMap((entity) => {
      if (entity.kind !== "export") return [];
      const { url, driver = "", seed } = entity.settings;
      const scheme = (typeof url === "string" && urlScheme(fillVariables(url, vars))) || "";
      return [{ export: entity.name, scheme, driver, is_seeded: seed !== undefined }];
    }),
  };
}
