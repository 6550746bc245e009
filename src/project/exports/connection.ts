/** Checks how an export connects. No message repeats a value, as it may be a password. */
import { suggest } from "../diagnostics.ts";
import type { Definition } from "../entity.ts";
import { splitSubstitutions } from "../sql/substitutions.ts";
import type { KeyPath } from "../yaml-source.ts";
import type { ExportInput } from "./schema.ts";
import { fillVariables, passwordInUrl, SECRET_PROPERTY, URL_SCHEMES, urlScheme } from "./url.ts";

const SET_BY_THE_EXPORT = /^(url|dbtable|query|numPartitions|partitionColumn|lowerBound|upperBound|customSchema)$/i;

export function checkConnection(input: ExportInput, { fault, vars }: Definition): void {
  const url = typeof input.url === "string" ? fillVariables(input.url, vars) : undefined;
  const scheme = url === undefined ? undefined : urlScheme(url);
  if (url !== undefined && passwordInUrl(url)) {
    fault(["url"], "the url holds a password", "Take it out and add password: { secret: <name> }.");
  } else if (url !== undefined && !scheme) {
    const starts = URL_SCHEMES.map((name) => `jdbc:${name}:`).join(", ");
    fault(["url"], "this is not the URL of a supported database", `Start it with one of ${starts}.`);
  }
  const logins = (["password", "access_token", "entra"] as const).filter((key) => input[key]);
  for (const key of logins.slice(1)) fault([key], `${key} and ${logins[0]} are two ways to sign in`, "Remove one.");
  for (const key of logins.filter((key) => key !== "password")) {
    if (scheme && scheme !== "sqlserver") fault([key], `${key} works only with SQL Server`, "Use user and password.");
    else if (input.user) fault(["user"], `a user cannot be combined with ${key}`, "Remove user.");
  }
  if (scheme && scheme !== "postgresql") {
    const refuse = (...path: KeyPath) =>
      fault([...path, "row_security"], "row_security works only with PostgreSQL", "Remove it.");
    if (input.row_security) refuse();
    for (const [index, table] of input.tables.entries()) {
      if (typeof table !== "string" && table.row_security) refuse("tables", index);
    }
  }
  if (input.seed && !url?.startsWith("jdbc:derby:memory:")) {
    fault(["seed"], "seed fills only an in-memory database", "Remove it, or use url: jdbc:derby:memory:<name>.");
  }
  for (const [key, value] of Object.entries(input.options)) {
    if (SECRET_PROPERTY.test(key) && typeof value !== "object") {
      fault(["options", key], `${key} must come from a secret`, "Write { secret: <name> }.");
    } else if (SET_BY_THE_EXPORT.test(key)) {
      fault(["options", key], `the export sets ${key} itself`, "Use query, types, split_by or partitions on a table.");
    }
  }
}

/** The project variables in a value. They are the only substitution that an export has. */
export function variablesIn(value: unknown, path: KeyPath, { fault, vars }: Definition): string[] {
  return splitSubstitutions(typeof value === "string" ? value : "").flatMap((piece) => {
    if (typeof piece === "string") return [];
    if (piece.type !== "var") {
      fault(path, `an export cannot use ${piece.type}`, 'Only {{ var("name") }} works here; see also watermark:.');
      return [];
    }
    if (!Object.hasOwn(vars, piece.name)) {
      fault(path, `unknown variable "${piece.name}"`, suggest(piece.name, Object.keys(vars), "variables"));
    }
    return [piece.name];
  });
}
