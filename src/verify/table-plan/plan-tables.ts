/** What the next run would do to stored tables under these definitions, and what it needs. It writes nothing. */
import type { TableFinding } from "../../contract/changes.ts";
import type { PlanOptions } from "../../deploy/plan.ts";
import { messageOf } from "../../errors.ts";
import { compileProject } from "../../generator/compile.ts";
import { NoProjectAtRef, projectAtRef } from "../../git/project-at-ref.ts";
import { withWorkspace } from "../../platforms/open-workspace.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import type { Project } from "../../project/load-project.ts";
import { findingsOf } from "../ask-runtime.ts";
import { localTables } from "../deep/local-tables.ts";
import { withAnalysis } from "../deep/validate-deep.ts";
import type { Loader } from "../lineage/defined-edges.ts";
import { type ColumnChange, changedColumns, readersOf } from "./changed-columns.ts";
import { type ColumnImpact, tracedImpact, untracedImpact } from "./column-impact.ts";
import { exportChanges, withExportedColumns } from "./export-changes.ts";
import { historyFindings } from "./history-findings.ts";
import { analysedColumns, declaredOnly, type NewColumns } from "./new-columns.ts";
import { isLoading, type Loading, questionOf } from "./questions.ts";
import { type StoredTable, type StoredTables, tablesAsDefined, tablesOnTarget, withoutViews } from "./stored-tables.ts";
import { tablesToDrop } from "./view-plans.ts";

export interface TablePlanOptions extends PlanOptions {
  /** Starts from the tables that this git ref defines, instead of the target's. */
  against?: string | undefined;
  /** Whether Spark analyses the columns of changed stages. By default it does if it need not be installed first. */
  deep?: boolean | undefined;
}

export interface TablePlan {
  /** Those with something to say. A table that is not there yet needs nothing. */
  tables: { entity: string; table: string; findings: TableFinding[] }[];
  /** The entities whose columns could not be compared, each with why. */
  unchecked: { name: string; reason: string }[];
  /** The columns that are removed, renamed or retyped, each with all that still uses it. Absent where there is none. */
  columns?: ColumnImpact[];
}

const NOT_ANALYSED = "its stage was not analysed";

/** What is stored, and what is to be. */
interface Sides {
  stored: StoredTables;
  columns: NewColumns;
}

export function planTables(checkout: Project, options: TablePlanOptions = {}): Promise<TablePlan> {
  const { ref, against } = options;
  const planFor = async (project: Project) => {
    if (against === undefined) return planOn(checkout, project, undefined, options);
    return projectAtRef(checkout, against, (base) => planOn(checkout, project, base, options)).catch((error) =>
      error instanceof NoProjectAtRef ? { tables: [], unchecked: [] } : Promise.reject(error),
    );
  };
  return ref === undefined ? planFor(checkout) : projectAtRef(checkout, ref, planFor);
}

async function planOn(
  checkout: Project,
  project: Project,
  base: Project | undefined,
  options: TablePlanOptions,
): Promise<TablePlan> {
  const here = { ...project, root: checkout.root };
  const known = base
    ? tablesAsDefined(base, declaredOnly(base, "").of)
    : await withWorkspace(here, options, (workspace) => tablesOnTarget(here, workspace));
  const changed = changedEntities(project, known);
  const affected = changedEntities(project, withoutViews(known)).filter(isLoading);
  // A view or a seed is made anew, so its change matters only to those that read it.
  const remade = changed.filter((entity) => !isLoading(entity) && readersOf(project, entity.load.table).length > 0);
  const exported = exportChanges(project, base, known);
  const planFrom = (sides: Sides): [TablePlan, ColumnChange[]] => {
    const { tables, unchecked } = compare(affected, sides);
    return [
      {
        tables: [...tables, ...tablesToDrop(project, withoutViews(known))],
        unchecked: [...unchecked, ...exported.unchecked],
      },
      [...exported.changes, ...changedColumns([...affected, ...remade], sides.stored, sides.columns.of, tables)],
    ];
  };
  const shallow = (reason: string): TablePlan => {
    const [plan, changes] = planFrom({ stored: known, columns: declaredOnly(project, reason) });
    return withImpact(plan, untracedImpact(project, changes, reason));
  };
  if (options.deep === false) return shallow(NOT_ANALYSED);
  if (remade.length === 0 && affected.every(({ kind }) => kind === "format")) {
    const plan = shallow(NOT_ANALYSED);
    if (!plan.columns) return plan;
  }
  const deep = withAnalysis(here, { ...options, installs: options.deep === true }, async (analyse) => {
    const stored = base ? tablesAsDefined(base, (await analysedColumns(base, analyse, new Map())).of) : known;
    const tables = withoutViews(stored);
    const columns = await analysedColumns(project, analyse, tables);
    const [plan, changes] = planFrom({ stored, columns });
    const changesIn = (later: NewColumns) => (later === columns ? changes : planFrom({ stored, columns: later })[1]);
    const lent = withExportedColumns(
      project,
      tables,
      exported,
      localTables(here, options.target ?? DEFAULT_TARGET).names,
    );
    return withImpact(plan, await tracedImpact(project, analyse, { stored: lent, columns }, changesIn));
  });
  // A plan does without what this machine lacks, such as Java.
  return deep.catch((error) => shallow(messageOf(error)));
}

const withImpact = (plan: TablePlan, columns: ColumnImpact[]): TablePlan =>
  columns.length > 0 ? { ...plan, columns } : plan;

/** Those with a stored table whose step has changed, or that lie below such a step. */
function changedEntities(project: Project, stored: StoredTables): Loader[] {
  const steps = compileProject(project);
  const changed = new Set(
    steps.flatMap(({ entity, hash }) =>
      "load" in entity && stored.get(entity.load.table)?.definition !== hash ? entity.name : [],
    ),
  );
  const below = new Map(steps.map(({ entity }) => [entity.name, [] as string[]]));
  for (const { entity, needs } of steps) for (const need of needs) below.get(need)?.push(entity.name);
  for (const name of changed) for (const next of below.get(name) ?? []) changed.add(next);
  return project.entities
    .filter((entity) => "load" in entity)
    .filter(({ name, load }) => changed.has(name) && stored.has(load.table));
}

function compare(entities: Loading[], { stored, columns }: Sides): TablePlan {
  const tableOf = ({ load }: Loading) => stored.get(load.table) as StoredTable;
  const questions = entities.map((entity) => questionOf(entity, tableOf(entity), columns.of(entity)));
  let answers: TableFinding[][];
  try {
    answers = findingsOf(questions);
  } catch (error) {
    return { tables: [], unchecked: entities.map(({ name }) => ({ name, reason: messageOf(error) })) };
  }
  const tables = entities.map((entity, index) => ({
    entity: entity.name,
    table: entity.load.table,
    findings: [
      ...(answers[index] ?? []),
      ...(entity.kind === "dimension" ? historyFindings(entity, tableOf(entity)) : []),
    ],
  }));
  const unchecked = entities
    .filter((_, index) => !questions[index]?.new)
    .map((entity) => ({
      name: entity.name,
      reason: columns.of(entity) ? "its earlier columns are not known" : columns.whyUnknown(entity),
    }));
  return { tables: tables.filter(({ findings }) => findings.length > 0), unchecked };
}
