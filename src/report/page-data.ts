/** All that the page shows, as JSON. The scripts in templates/report/ read it. */

import type { RunResult } from "../contract/results.ts";
import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import { personalColumns, personalOfStep } from "../project/personal/personal-columns.ts";
import { isPersonal } from "../project/personal/personal-set.ts";
import { sqlType } from "../project/spark-types.ts";
import { ownersOf } from "../run/standing/owners.ts";
import type { EntityStanding, Standing } from "../run/standing/rule.ts";
import { STATES } from "../run/standing/states.ts";
import type { ColumnGraph } from "../verify/lineage/graph.ts";
import { columnData } from "./column-data.ts";
import { declaredChecks } from "./declared-checks.ts";
import { originOf, settingsOf, sqlOf } from "./describe-entity.ts";
import { rejectedFiles, runsData, Texts } from "./run-data.ts";
import type { Size } from "./sizes.ts";
import type { Table } from "./tables.ts";
import { shrinkage, unusualSteps } from "./unusual.ts";

export interface PageFacts {
  standing: Standing;
  /** Newest first, of any action. */
  runs: RunResult[];
  /** Whether the target has had later runs than these. */
  isPast: boolean;
  tables: Map<string, Table[]>;
  sizes: Map<string, Size[]>;
  columnGraph: ColumnGraph | undefined;
  now: Date;
}

/** Where the lineage starts: files, a database, or a table from outside the project. */
interface Origin {
  name: string;
  label: string;
  kind: string;
}

export type PageData = ReturnType<typeof pageData>;

export function pageData(project: Project, facts: PageFacts) {
  const { standing, runs, tables, sizes, now } = facts;
  const texts = new Texts();
  const origins = new Map<string, Origin>();
  const standings = new Map(standing.entities.map((one) => [one.name, one]));
  const unusual = unusualSteps(runs);
  const entities = project.entities.map((entity) => {
    const own = tables.get(entity.name) ?? [];
    const { holds_back, concerns, ...state } = standings.get(entity.name) as EntityStanding;
    const shrunk = own
      .filter((_, index) => index === 0 || entity.kind === "export")
      .flatMap(({ name }) => shrinkage(name, sizes.get(name) ?? [], runs));
    const oddities = [...(unusual.get(entity.name) ?? []), ...shrunk].map(({ why, run }) => {
      return { state: "unusual", why, since: run.started_at, run: run.run };
    });
    return {
      ...state,
      concerns: [...concerns, ...oddities],
      holdsBack: holds_back.map(texts.number),
      kind: entity.kind,
      description: entity.description,
      tags: entity.tags,
      needs: needsOf(project, entity, origins),
      settings: settingsOf(entity),
      sql: sqlOf(project, entity),
      checks: declaredChecks(entity),
      tables: own.map((table) => ({ ...tableData(project, table), sizes: sizes.get(table.name) })),
    };
  });
  const byName = new Map(project.entities.map((entity) => [entity.name, entity]));
  const personalOf = (name: string) =>
    byName.has(name) ? personalOfStep(project, byName.get(name) as Entity) : undefined;
  const { target, tally, others } = standing;
  return {
    ...{ project: project.config.name, target, madeAt: now.toISOString(), isPast: facts.isPast },
    ...{ states: STATES, tally, entities, others, origins: [...origins.values()] },
    runs: runsData(runs, texts, (table) => ownersOf(project, table)[0], now),
    rejected: rejectedFiles(runs, personalOf),
    columns: facts.columnGraph && columnData(facts.columnGraph, texts),
    texts: texts.all,
  };
}

/** Adds those that are no entity to `origins`. */
function needsOf({ graph }: Project, entity: Entity, origins: Map<string, Origin>): string[] {
  const origin = (kind: string, label: string) => {
    const name = `${kind}:${label}`;
    origins.set(name, { name, label, kind });
    return name;
  };
  const { needs = [], reads = {} } = graph[entity.name] ?? {};
  const outside = Object.keys(reads).filter((table) => reads[table] === null);
  const own = originOf(entity);
  return [...(own ? [origin(...own)] : []), ...outside.map((table) => origin("outside table", table)), ...needs];
}

function tableData(project: Project, table: Table) {
  const personal = personalColumns(project, table.name);
  const columns = table.columns?.map(({ name, type, nullable, isKey, description }) => {
    const notes = [isKey && "key", !nullable && "not null", isPersonal(personal, name) && "personal", description];
    return [name, sqlType(type), notes.filter(Boolean).join(", ")];
  });
  return { name: table.name, columns };
}
