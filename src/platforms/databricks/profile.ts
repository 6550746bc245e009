/** Which workspace, and which credentials: from the target, then the environment, then ~/.databrickscfg. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { UsageError } from "../../errors.ts";
import { suggest } from "../../project/diagnostics.ts";
import type { DatabricksTarget } from "./target.ts";

const VARIABLES = {
  host: "DATABRICKS_HOST",
  token: "DATABRICKS_TOKEN",
  client_id: "DATABRICKS_CLIENT_ID",
  client_secret: "DATABRICKS_CLIENT_SECRET",
  auth_type: "DATABRICKS_AUTH_TYPE",
  audience: "DATABRICKS_TOKEN_AUDIENCE",
  azure_tenant_id: "ARM_TENANT_ID",
  azure_client_id: "ARM_CLIENT_ID",
  azure_client_secret: "ARM_CLIENT_SECRET",
  workspace_id: "DATABRICKS_WORKSPACE_ID",
  warehouse_id: "DATABRICKS_WAREHOUSE_ID",
} as const;

type Fields = { [Key in keyof typeof VARIABLES]?: string | undefined };
type Sections = Map<string, Record<string, string>>;

export interface Profile extends Fields {
  /** Scheme, host and port. */
  host: string;
  /** The section of the file that was used, if one was. */
  name: string | undefined;
}

export function readProfile(target: DatabricksTarget, env: NodeJS.ProcessEnv): Profile {
  const fromEnvironment: Fields = withoutBlanks(
    Object.fromEntries(Object.entries(VARIABLES).map(([key, variable]) => [key, env[variable]?.trim()])),
  );
  const given = { ...fromEnvironment, ...withoutBlanks({ host: target.host, warehouse_id: target.warehouse_id }) };
  const file = env.DATABRICKS_CONFIG_FILE?.replace(/^~(?=\/)/, homedir()) || join(homedir(), ".databrickscfg");
  const named = target.profile || env.DATABRICKS_CONFIG_PROFILE;
  const hasCredentials = given.token || given.client_id || given.azure_client_id;
  const sections = (named || !hasCredentials) && existsSync(file) ? readSections(file) : new Map();
  if (named && !sections.has(named))
    throw new UsageError(`${file} has no profile "${named}"`, suggest(named, sections.keys(), "profiles"));
  const name = named || chooseSection(sections, given.host);
  const fromFile: Fields = withoutBlanks(sections.get(name) ?? {});

  const fields = { ...fromFile, ...given };
  if (!fields.host) {
    const hint = "Set host: on the target, or DATABRICKS_HOST, or name a profile:.";
    throw new UsageError(`the target ${target.name} names no Databricks workspace`, hint);
  }
  const url = hostUrl(fields.host);
  refuseOtherHost(`the profile "${name}"`, fromFile.host, url);
  if (fromEnvironment.token && (fields.auth_type ?? "pat") === "pat")
    refuseOtherHost("DATABRICKS_TOKEN, going by DATABRICKS_HOST,", fromEnvironment.host, url);
  const inUrl = ["w", "o", "workspace_id"].map((key) => url.searchParams.get(key)).find(Boolean);
  return { ...fields, host: url.origin, workspace_id: fields.workspace_id ?? inUrl ?? undefined, name };
}

const withoutBlanks = (fields: object) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value));

function hostUrl(host: string): URL {
  const text = host.includes("://") ? host : `https://${host}`;
  if (URL.canParse(text)) return new URL(text);
  throw new UsageError("the workspace's host is not a URL", "Copy it from the browser's address bar.");
}

function refuseOtherHost(owner: string, host: string | undefined, wanted: URL): void {
  if (!host || hostUrl(host).origin === wanted.origin) return;
  const message = `${owner} is for ${hostUrl(host).origin}, but the target is ${wanted.origin}`;
  throw new UsageError(message, "Credentials are sent only to their own workspace. Use that workspace's.");
}

/** With a host, the profile for that host. Without, the file's default. */
function chooseSection(sections: Sections, host: string | undefined): string | undefined {
  const preferred = sections.get("__settings__")?.default_profile || "DEFAULT";
  if (!host) return sections.has(preferred) ? preferred : undefined;
  const { origin } = hostUrl(host);
  const matching = [...sections].flatMap(([name, keys]) =>
    keys.host && hostUrl(keys.host).origin === origin ? name : [],
  );
  if (matching.length < 2) return matching[0];
  if (matching.includes(preferred)) return preferred;
  const hint = "Choose one with profile: on the target, or DATABRICKS_CONFIG_PROFILE.";
  throw new UsageError(`several profiles are for ${origin}: ${matching.join(", ")}`, hint);
}

/** Databricks' own dialect of INI: a section's name may have dots, and # starts a comment only after a space. */
function readSections(file: string): Sections {
  const sections: Sections = new Map();
  let keys: Record<string, string> = {};
  for (const written of readFileSync(file, "utf8").split("\n")) {
    const line = written.replace(/(^|\s)[#;].*/s, "").trim();
    const section = /^\[(.+)\]$/.exec(line)?.[1]?.trim();
    const [, key, value = ""] = /^(\w+)\s*[=:]\s*(.*)$/.exec(line) ?? [];
    if (section) {
      keys = sections.get(section) ?? {};
      sections.set(section, keys);
    } else if (key) keys[key] = value.replace(/^(["'])(.*)\1$/, "$2");
  }
  return sections;
}
