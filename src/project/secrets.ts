import { z } from "zod";
import { secret } from "../contract/definitions/secret.ts";
import type { Project } from "./load-project.ts";

export const onlySecret = z.strictObject(secret.shape, {
  error: ({ code }) =>
    code === "invalid_type"
      ? "this must come from a secret\nWrite { secret: <name> }, and change the value if it was ever committed."
      : undefined,
});

/** The names of the secrets that a project's definitions read. */
export function secretsOf({ config, entities }: Project, target?: Pick<Project["config"], "after">): string[] {
  return [...new Set(secretsIn([config.notify, config.after, target?.after, entities]))];
}

function secretsIn(value: unknown, seen = new Set<unknown>()): string[] {
  if (!value || typeof value !== "object" || seen.has(value)) return [];
  seen.add(value);
  if ("secret" in value && typeof value.secret === "string" && Object.keys(value).length === 1) return [value.secret];
  return (value instanceof Map ? [...value.values()] : Object.values(value)).flatMap((inner) => secretsIn(inner, seen));
}
