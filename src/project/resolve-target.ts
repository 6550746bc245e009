import { UsageError } from "../errors.ts";
import { platformNamed } from "../platforms/index.ts";
import type { Config, Target } from "./config.ts";
import { DEFAULT_TARGET } from "./default-target.ts";
import { DefinitionError, type Diagnostic, suggest } from "./diagnostics.ts";
import type { Project } from "./load-project.ts";
import type { KeyPath } from "./yaml-source.ts";

/** The named target, with `${NAME}` filled in from the environment. Other targets' variables need not be set. */
export function resolveTarget(project: Project, name = DEFAULT_TARGET, env = process.env): Target {
  return { ...fillEnvironment(project, targetAsWritten(project, name), ["targets", name], env), name };
}

export const defaultTarget = (): Config["targets"][string] =>
  platformNamed(DEFAULT_TARGET).targetSchema.parse({ platform: DEFAULT_TARGET });

export function targetAsWritten(project: Project, name: string): Config["targets"][string] {
  const targets = new Map(Object.entries({ [DEFAULT_TARGET]: defaultTarget(), ...project.config.targets }));
  const target = targets.get(name);
  if (!target) throw new UsageError(`there is no target "${name}"`, suggest(name, targets.keys(), "targets"));
  return target;
}

/** A part of the project file, found at `path`, with `${NAME}` filled in. */
export function fillEnvironment<T>(project: Project, value: T, path: KeyPath, env = process.env): T {
  const faults: Diagnostic[] = [];
  const fill = (inner: unknown, at: KeyPath): unknown => {
    if (Array.isArray(inner)) return inner.map((item, index) => fill(item, [...at, index]));
    if (inner && typeof inner === "object") {
      return Object.fromEntries(Object.entries(inner).map(([key, item]) => [key, fill(item, [...at, key])]));
    }
    if (typeof inner !== "string") return inner;
    return inner.replace(/\$\{(\w+)\}/g, (_, variable: string) => {
      const found = env[variable];
      const message = `the environment variable ${variable} is not set`;
      if (found === undefined)
        faults.push({ ...project.locate(at), message, hint: "Set it, or write the value here." });
      return found ?? "";
    });
  };
  const filled = fill(value, path) as T;
  if (faults.length > 0) throw new DefinitionError(faults);
  return filled;
}
