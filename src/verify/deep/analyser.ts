/** Finds each entity's columns from those of its inputs, and notes the faults on the way. */
import { fillQuery, inOwnCatalog, sqlName, tableOf } from "../../generator/stage-sql.ts";
import type { Report } from "../../project/diagnostics.ts";
import type { Variables } from "../../project/entity.ts";
import type { Entity } from "../../project/kinds/index.ts";
import type { SeedEntity } from "../../project/kinds/seed.ts";
import type { Project } from "../../project/load-project.ts";
import { lookupsOf } from "../../project/models/lookups.ts";
import { readText } from "../../project/read-text.ts";
import { readCondition } from "../../project/sql/condition.ts";
import type { Query } from "../../project/sql/parse-query.ts";
import type { Stage } from "../../project/stage.ts";
import { KnownTables, type LocalTables } from "./known-tables.ts";
import { lookedUpColumns, UNKNOWN_TYPE } from "./lookup-columns.ts";
import {
  checkNamedColumns,
  checkWatermarks,
  conditionsOf,
  type Examined,
  examine,
  type Staged,
} from "./named-columns.ts";
import { type Column, emptyRows, type ScratchCatalog } from "./scratch-catalog.ts";
import { seedColumns } from "./seed-columns.ts";
import { explainSpark, IS_SYNTAX_ERROR, locationInTemplate, locationOf, NEEDS_WORKSPACE } from "./spark-fault.ts";
import { declaredColumns, derivedColumns } from "./table-columns.ts";
import type { DeepResult } from "./validate-deep.ts";

type Loaded = Pick<Staged, "load"> & { source?: string };

interface Surroundings extends LocalTables {
  vars: Variables;
  catalog: string;
}

export class Analyser {
  readonly result: DeepResult = { diagnostics: [], analysed: [], unchecked: [] };
  /** By entity, the columns that its stage gives and those of its table, where they were found. */
  readonly found = new Map<string, { stage: Column[]; table: Column[] }>();
  readonly catalog: ScratchCatalog;
  readonly #project: Project;
  readonly #around: Surroundings;
  readonly #tables: KnownTables;
  readonly #report: Report = (at, message, hint) => this.result.diagnostics.push({ ...at, message, hint });

  constructor(project: Project, catalog: ScratchCatalog, around: Surroundings) {
    this.#project = project;
    this.catalog = catalog;
    this.#around = around;
    this.#tables = new KnownTables(project, catalog, around);
  }

  /** As the definitions give them. */
  columnsOf(table: string): Column[] | undefined {
    return this.#tables.derived(table);
  }

  /** As a stage that reads the table finds them. */
  columnsAsRead(table: string): Promise<Column[] | undefined> {
    return this.#tables.columnsOf(table);
  }

  whyUnknown(entity: string): string {
    const passedOver = this.result.unchecked.find(({ name }) => name === entity);
    return passedOver?.reason ?? "its stage has a fault, which `lakewright validate --deep` shows";
  }

  /** Call it for an entity only after those that it needs. */
  async analyse(entity: Entity): Promise<void> {
    if (entity.kind === "export" || "parts" in entity) return;
    const declared = declaredColumns(this.#project.entities, entity);
    if (declared) this.#tables.derive(entity.load.table, declared);
    if (entity.kind === "seed") return this.#analyseSeed(entity);
    if (entity.kind === "format") return this.#checkConditions(entity, this.#examine(entity, entity.columns));
    const stage = declared ?? (await this.#stageColumns(entity));
    if (!stage) return;
    const examined = this.#examine(entity, stage);
    const table = declared ?? (await this.#deriveTable(entity, examined));
    this.found.set(entity.name, { stage, table });
    checkWatermarks(entity, table, this.#report);
    checkNamedColumns(examined, table);
    await this.#checkConditions(entity, examined);
    await this.#checkIncrement(entity);
  }

  /** It may read the entity's own table, whose columns the query of a first load has given by now. */
  async #checkIncrement(entity: Staged): Promise<void> {
    const increment = "increment" in entity.stage && entity.stage.increment;
    if (increment) await this.#queryColumns(entity, increment);
  }

  /** Where the type of a carried column is not known, those downstream go by the local target's table. */
  async #deriveTable(entity: Staged, examined: Examined): Promise<Column[]> {
    const lookups = lookupsOf(entity);
    const dimensions = await Promise.all(
      lookups.map(({ target }) => target && this.#tables.columnsOf(target.load.table)),
    );
    const table = derivedColumns(entity, examined.stage, lookedUpColumns(examined, lookups, dimensions));
    if (table.every(({ type }) => type !== UNKNOWN_TYPE)) this.#tables.derive(entity.load.table, table);
    else if (!dimensions.includes(undefined)) this.#tables.derive(entity.load.table, undefined);
    this.#tables.forgetView(entity.load.table); // a stage may have read its own table as it was
    if (entity.stage.form !== "query") this.#tables.derive(entity.source, examined.stage);
    this.result.analysed.push(entity.name);
    return table;
  }

  #examine(entity: Entity, stage: Column[]): Examined {
    return examine(entity, /\.ya?ml$/i.test(entity.file) ? this.#text(entity.file) : "", stage, this.#report);
  }

  async #analyseSeed(seed: SeedEntity): Promise<void> {
    const columns = seedColumns(seed, this.#report);
    this.#tables.derive(seed.load.table, columns);
    this.result.analysed.push(seed.name);
    if (!columns) return;
    const examined = this.#examine(seed, columns);
    checkNamedColumns(examined, columns);
    await this.#checkConditions(seed, examined);
  }

  async #stageColumns(entity: Staged): Promise<Column[] | undefined> {
    const { stage, source } = entity;
    if (stage.form === "notebook") return this.#passOver(entity, "its stage is a notebook");
    if (stage.form !== "none") return this.#queryColumns(entity, stage);
    return (await this.#tables.columnsOf(source)) ?? this.#passOver(entity, this.#tables.whyUnknown(source));
  }

  async #queryColumns(entity: Staged, stage: Extract<Stage, { query: unknown }>): Promise<Column[] | undefined> {
    const { file, line, query, clauses } = stage;
    const { sql, tables, inputs, unknown } = await this.prepare(entity, query);
    const answer = await this.catalog.analyse(sql);

    if (answer.error === undefined) {
      const columns = stage.form === "view" ? renamed(answer.columns, clauses) : answer.columns;
      const fault = columnFault(columns);
      if (!fault) return columns;
      this.#report({ file, line, column: 1 }, ...fault);
    } else {
      const known = inputs.flatMap((columns) => columns?.map(({ name }) => name) ?? []);
      const { message, hint } = explainSpark(answer.error, known);
      if (!IS_SYNTAX_ERROR.test(answer.error)) {
        if (unknown) return this.#passOver(entity, this.#tables.whyUnknown(unknown));
        if (query.parts.some(({ type }) => type === "computed table"))
          return this.#passOver(entity, "IDENTIFIER() names one of its tables only at run time");
        if (NEEDS_WORKSPACE.test(answer.error))
          return this.#passOver(entity, `it needs more than columns: ${message.split(". ", 1)[0]}`);
      }
      const lent = tables.filter((name) => !this.#tables.isDerived(name));
      const caveat =
        lent.length > 0 && !IS_SYNTAX_ERROR.test(answer.error)
          ? ` The columns of ${lent.join(", ")} are those on the local target.`
          : "";
      const [at, reached] = stage.lines
        ? locationInTemplate(answer.error, sql, stage.lines, { file, line })
        : [locationOf(answer.error, sql, this.#text(file), { file, line }), ""];
      this.#report(at, message, hint + caveat + reached);
    }
    if (!this.result.analysed.includes(entity.name)) this.result.analysed.push(entity.name);
    for (const { name } of entity.writes) this.#tables.derive(name, undefined);
    return undefined;
  }

  async #checkConditions(entity: Loaded, { stage, source }: Examined): Promise<void> {
    for (const { path, text } of conditionsOf(source)) {
      const condition = readCondition(text, path, { source, report: this.#report });
      const { sql, unknown } = await this.prepare(entity, condition);
      const rows = path.at(-1) === "no_rows" ? "" : `(${emptyRows(stage)}) WHERE `;
      const { error } = await this.catalog.analyse(`SELECT 1 FROM ${rows}(${sql}\n)`);
      if (error === undefined || NEEDS_WORKSPACE.test(error) || (unknown && !IS_SYNTAX_ERROR.test(error))) continue;
      const { message, hint } = explainSpark(
        error,
        stage.map(({ name }) => name),
      );
      this.#report(source.locate(path), message, hint);
    }
  }

  /** Gives each table that the SQL reads its view. `unknown` is one whose columns are not known. */
  async prepare(entity: Loaded, { parts }: Query) {
    const { vars, catalog } = this.#around;
    const short = (name: string) => inOwnCatalog(this.#project, name, catalog);
    const tables = [...new Set(parts.flatMap((part) => (part.type === "table" ? short(tableOf(part, vars)) : [])))];
    const inputs = await Promise.all(tables.map((table) => this.#tables.columnsOf(table)));
    const table = (name: string) => sqlName(...short(name).split("."));
    const sql = fillQuery(parts, { source: entity.load.table, ...entity }, { catalog: "spark_catalog", vars, table });
    return { sql, tables, inputs, unknown: tables.find((_, index) => !inputs[index]) };
  }

  #passOver({ name }: Staged, reason: string): undefined {
    this.result.analysed = this.result.analysed.filter((other) => other !== name);
    this.result.unchecked.push({ name, reason });
  }

  #text(file: string): string {
    return readText(this.#project.root, file, this.#report) ?? "";
  }
}

/** Applies the list in CREATE VIEW name (a, b) AS. */
export function renamed<T extends { name: string }>(columns: T[], clauses: string): T[] {
  const listed = /^\(((?:`[^`]*`|[^`)])*)\)/.exec(clauses.replace(/'(?:\\.|[^'\\])*'/g, ""))?.[1] ?? "";
  const names = [...listed.matchAll(/(?:^|,)\s*(?:`([^`]*)`|(\w+))/g)].map(([, quoted, bare]) => quoted ?? bare);
  return columns.map((column, index) => ({ ...column, name: names[index] ?? column.name }));
}

/** What Spark allows in a query and not in a table. */
function columnFault(columns: Column[]): [string, string] | undefined {
  const names = columns.map(({ name }) => name.toLowerCase());
  const twin = columns.find(({ name }, index) => names.indexOf(name.toLowerCase()) < index);
  if (twin) return [`the stage has two columns named "${twin.name}"`, "Give one another name with AS."];
  const untyped = columns.find(({ type }) => type === "void");
  return untyped && [`the column "${untyped.name}" is a bare NULL and has no type`, "Write CAST(NULL AS <type>)."];
}
