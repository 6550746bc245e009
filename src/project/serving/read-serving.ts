/** `grants` and `after` as the runtime takes them, and their faults. */
import type { AfterAction, Grantees } from "../../contract/serving.ts";
import { type Location, type Report, suggest } from "../diagnostics.ts";
import type { EntityBase } from "../entity.ts";
import { clientOf } from "../entra-client.ts";
import type { Entity } from "../kinds/index.ts";
import type { Project } from "../load-project.ts";
import { splitSubstitutions } from "../sql/substitutions.ts";
import type { KeyPath } from "../yaml-source.ts";
import { readAfterSql } from "./after-sql.ts";
import type { WrittenServing } from "./fields.ts";

/** The two keys as one definition, the project or a target writes them. */
export interface Serving extends WrittenServing {
  locate(path: KeyPath): Location;
}

export const servingOfProject = ({ config, locate }: Project): Serving => ({
  grants: config.grants,
  after: config.after,
  locate,
});

export const servingOfTarget = ({ locate }: Project, name: string, { grants, after }: WrittenServing): Serving => ({
  grants,
  after,
  locate: (path) => locate(["targets", name, ...path]),
});

/** For an entity's base: nothing where it has neither key. */
export function servingOfEntity({ grants, after }: WrittenServing, locate: Serving["locate"]): Partial<EntityBase> {
  return grants || after ? { serving: { grants, after, locate } } : {};
}

/** Whoever may write must be able to read, as Unity Catalog demands. */
export function granteesOf(servings: (Serving | undefined)[]): Grantees | undefined {
  const named = (key: "select" | "modify") => servings.flatMap((serving) => serving?.grants?.[key] ?? []);
  const all = { SELECT: [...named("select"), ...named("modify")], MODIFY: named("modify") };
  const given = Object.entries(all).filter(([, principals]) => principals.length > 0);
  return given.length > 0 ? Object.fromEntries(given.map(([key, list]) => [key, [...new Set(list)]])) : undefined;
}

/** Without `report`, for definitions that are known to have no fault. */
export function afterActions(
  project: Project,
  serving: Serving,
  entity?: Entity,
  report: Report = () => {},
): AfterAction[] {
  const context = { target: entity && onlyTableOf(entity), vars: project.config.vars, report };
  return (serving.after ?? []).map(({ sql, refresh, ...keys }, index): AfterAction => {
    const at = serving.locate(["after", index, sql ? "sql" : "refresh"]);
    const common = { file: at.file, client: clientOf(keys) };
    if (typeof refresh === "object")
      return { does: "semantic_model", model: refresh.semantic_model, workspace: refresh.workspace, ...common };
    if (!sql) return { does: "sql_endpoint", ...common };
    const pieces = readAfterSql(sql, at, context).map((piece) =>
      typeof piece === "object" && piece.of === "other_table" && isWritten(project, piece.name)
        ? { ...piece, of: "own_table" as const }
        : piece,
    );
    return { does: "sql", sql: pieces, file: at.file };
  });
}

function onlyTableOf(entity: Entity): string | undefined {
  if ("load" in entity) return entity.load.table;
  const [only, other] = entity.writes;
  return entity.kind === "export" && !other && !only?.name.endsWith("*") ? only?.name : undefined;
}

function isWritten({ entities, config }: Project, table: string): boolean {
  const name = splitSubstitutions(table)
    .map((piece) => (typeof piece === "string" ? piece : piece.type === "var" ? config.vars[piece.name] : ""))
    .join("")
    .toLowerCase();
  const fits = (written: string) => (written.endsWith("*") ? name.startsWith(written.slice(0, -1)) : written === name);
  return entities.some(({ writes }) => writes.some((write) => fits(write.name)));
}

export function checkServing(project: Project, report: Report): void {
  const said = new Set<string>(); // each part has its format's keys
  const once: Report = (at, message, hint) => {
    const fault = JSON.stringify([at, message]);
    if (!said.has(fault)) report(at, message, hint);
    said.add(fault);
  };
  const check = (serving: Serving | undefined, entity?: Entity) => {
    if (!serving) return;
    afterActions(project, serving, entity, once);
    for (const [path, name] of namesIn(serving)) checkName(project, name, serving.locate(path), once);
  };
  check(servingOfProject(project));
  for (const [name, target] of Object.entries(project.config.targets)) check(servingOfTarget(project, name, target));
  for (const entity of project.entities) if (!("parts" in entity)) check(entity.serving, entity);
}

function namesIn({ grants, after = [] }: Serving): [KeyPath, string][] {
  const principals = (["select", "modify"] as const).flatMap((key) =>
    (grants?.[key] ?? []).map((name, index): [KeyPath, string] => [["grants", key, index], name]),
  );
  const models = after.flatMap(({ refresh }, index) =>
    Object.entries(typeof refresh === "object" ? refresh : {}).map(([key, name = ""]): [KeyPath, string] => [
      ["after", index, "refresh", key],
      name as string,
    ]),
  );
  return [...principals, ...models];
}

function checkName({ config, locate }: Project, name: string, at: Location, report: Report): void {
  if (name.includes("${") && at.file !== locate([]).file)
    report(
      at,
      "only lakewright.yml reads the environment",
      'Read it into a variable there, and use {{ var("name") }}.',
    );
  for (const piece of splitSubstitutions(name)) {
    if (typeof piece === "string" ? piece.includes("{{") : piece.type !== "var")
      report(at, "a name takes no such substitution", 'Use {{ var("name") }}, or write the name out.');
    else if (typeof piece === "object" && piece.type === "var" && !Object.hasOwn(config.vars, piece.name))
      report(at, `unknown variable "${piece.name}"`, suggest(piece.name, Object.keys(config.vars), "variables"));
  }
}
