/** `add export`: a definition that lists a database's tables with their keys. */

import type { ListedTable } from "../contract/actions.ts";
import { UsageError } from "../errors.ts";
import type { TargetOptions } from "../platforms/open-workspace.ts";
import { loadProject } from "../project/load-project.ts";
import { listSourceTables } from "../run/source-tables.ts";
import { type Draft, newEntityPath, type Proposal } from "./proposal.ts";
import { comment, fileOf, inlineMap, review, scalar, snakeCase } from "./yaml-text.ts";

export interface ExportOptions extends TargetOptions {
  name?: string | undefined;
  user?: string | undefined;
  passwordSecret?: string | undefined;
  driver?: string | undefined;
  seed?: string | undefined;
}

const SOUNDS_LIKE_CHANGE_TIME = /modif|updat|chang/i;

/** The database's name in a JDBC URL. */
export function databaseName(url: string): string {
  const named = /[;?&](?:database|databaseName)=([^;&]+)/i.exec(url)?.[1];
  return snakeCase(named ?? url.replace(/[;?].*/s, "").replace(/.*[/:]/s, "")).replace(/^[^a-z]+/, "") || "source";
}

export async function proposeExport(draft: Draft, url: string, options: ExportOptions = {}): Promise<Proposal> {
  const { name = databaseName(url), user, passwordSecret, driver, seed } = options;
  const path = newEntityPath(draft, "export", name);
  const password = passwordSecret === undefined ? undefined : { secret: passwordSecret };
  const tables = await listSourceTables(loadProject(draft.root), { ...options, url, password });
  if (tables.length === 0)
    throw new UsageError(
      "the database shows no tables",
      "Check the database's name in the URL, and what the user may read.",
    );
  const text = fileOf(
    review("every table that the database shows. Remove those that you do not need, then these marks."),
    comment("With `watermark: <column>`, a run reads only the rows that changed."),
    `url: ${scalar(url)}`,
    user !== undefined && `user: ${scalar(user)}`,
    password && `password: ${inlineMap(password)}`,
    driver !== undefined && `driver: ${scalar(driver)}`,
    seed !== undefined && `seed: ${scalar(seed)}`,
    "tables:",
    ...tables.map(tableLine),
  );
  return { files: { [`${path}.yml`]: text }, notes: [], next: [`lakewright run -s ${name}`] };
}

function tableLine({ name, keys, rows, columns }: ListedTable): string {
  const changed = columns.find((column) => SOUNDS_LIKE_CHANGE_TIME.test(column.name) && /date|time/i.test(column.type));
  const facts = [
    rows > 0 && `about ${rows.toLocaleString("en")} rows`,
    keys.length === 0 && "no primary key",
    keys.length > 0 && changed && `${changed.name} may serve as its watermark`,
  ].filter(Boolean);
  const line = `  - ${keys.length > 0 ? inlineMap({ name, keys }) : scalar(name)}`;
  return facts.length > 0 ? `${line}  ${comment(facts.join("; "))}` : line;
}
