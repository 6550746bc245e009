import type { Load } from "../../project/load-rules.ts";
import type { Publish } from "../../project/publish.ts";
import { Call } from "../python.ts";
import { markdownText, renderTemplate } from "../templates.ts";
import type { StepSource } from "./step-code.ts";

interface Publishable {
  load: Load;
  publish?: Publish | undefined;
}

export const destination = (load: Load, publish: Publish) => publish.table ?? `dbo.${load.table.split(".")[1]}`;

/** The last lines of a step that publishes its table; empty for one that does not. */
function publishCode({ load, publish }: Publishable): string {
  if (!publish) return "";
  const { tenant_id, client_id, client_secret } = publish;
  const publication = new Call("Publication", {
    source: load.table,
    warehouse: publish.warehouse,
    table: destination(load, publish),
    columns: publish.columns,
    adopt: publish.adopt || undefined,
    principal: client_secret && new Call("ServicePrincipal", { tenant_id, client_id, secret: client_secret.secret }),
  });
  return renderTemplate("steps/publish.py.njk", { publication });
}

/** A step that also publishes its table, if its entity asks for that. */
export function withPublish(entity: Publishable, source: StepSource): StepSource {
  const { load, publish } = entity;
  if (!publish) return source;
  const where = `${markdownText(destination(load, publish))} in the warehouse ${markdownText(publish.warehouse)}`;
  return {
    ...source,
    summary: `${source.summary} On Fabric it then copies the table to ${where}.`,
    body: `${source.body}\n${publishCode(entity)}`,
    runtimes: [...source.runtimes, "publish"],
  };
}
