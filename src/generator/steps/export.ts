import type { ExportedTable } from "../../project/exports/tables.ts";
import { secondsOf } from "../../project/fields.ts";
import type { ExportEntity } from "../../project/kinds/export.ts";
import type { Project } from "../../project/load-project.ts";
import { Call, Code, literal, unlessEmpty } from "../python.ts";
import { shortHash } from "../short-hash.ts";
import { markdownText, renderTemplate } from "../templates.ts";
import type { StepSource } from "./step-code.ts";

export function exportStep({ name, settings, statesTimestamps, tables }: ExportEntity, _project: Project): StepSource {
  const call = new Call(
    "Export",
    {
      max_connections: settings.max_connections,
      retries: settings.retries,
      exclude: unlessEmpty(settings.exclude),
      schema: settings.schema === "bronze" ? undefined : settings.schema.toLowerCase(),
      unzoned_as_utc: statesTimestamps ? settings.timestamps === "utc" : undefined,
      store: settings.store,
    },
    [new Code("source"), new Code("tables")],
  );
  // Exports from one URL share its connections.
  const database = shortHash(JSON.stringify(settings.url)).slice(0, 8);
  return {
    summary: renderTemplate("steps/export.md.njk", {
      name,
      connections: settings.max_connections,
      tables: tables.map((table) => ({ name: markdownText(table.name), table: table.table, how: describe(table) })),
    }),
    body: renderTemplate("steps/export.py.njk", { source: sourceCall(settings), tables: tables.map(tableCall), call }),
    runtimes: ["export"],
    repeatable: false,
    declare: { limits: { [`connections ${database}`]: new Code(`(1, ${literal(settings.max_connections)})`) } },
  };
}

function valueOrSecret(value: string | number | boolean | { secret: string } | undefined): Call | string | undefined {
  return typeof value === "object" ? new Call("FromSecret", {}, [value.secret]) : value?.toString();
}

function sourceCall({ url, user, password, access_token, entra, driver, options, seed }: ExportEntity["settings"]) {
  const properties = Object.entries(options).map(([key, value]) => [key, valueOrSecret(value)]);
  return new Call("SourceDatabase", {
    url: valueOrSecret(url),
    user: valueOrSecret(user),
    password: valueOrSecret(password),
    access_token: valueOrSecret(access_token),
    entra:
      entra &&
      new Call("ServicePrincipal", {
        tenant_id: entra.tenant_id,
        client_id: entra.client_id,
        secret: entra.client_secret.secret,
      }),
    driver,
    options: properties.length > 0 ? Object.fromEntries(properties) : undefined,
    seed,
  });
}

function tableCall({ name, lookback, deletes, allow_empty, adopt, full_refresh, ...same }: ExportedTable): Call {
  const { table, personal: _, ...rest } = same;
  return new Call(
    "ExportedTable",
    {
      ...rest,
      lookback_seconds: typeof lookback === "string" ? secondsOf(lookback) : undefined,
      lookback_amount: typeof lookback === "number" ? lookback : undefined,
      delete_missing: deletes === "missing" || undefined,
      allow_empty: (deletes === "missing" && allow_empty) || undefined,
      adopt: adopt || undefined,
      full_refresh: (full_refresh ?? !adopt) ? undefined : false,
    },
    [name, table],
  );
}

function describe({ keys, watermark, deletes }: ExportedTable): string {
  const read = watermark ? `Rows from the last ${markdownText(watermark)} on` : "All rows";
  if (!keys) return `${read}, ${watermark ? "appended" : "replacing the old ones"}`;
  return `${read}, merged on ${markdownText(keys.join(", "))}${deletes === "missing" ? "; missing keys are deleted" : ""}`;
}
