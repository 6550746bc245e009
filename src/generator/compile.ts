/** Definitions become steps: Python that is the same for both platforms and every target. */

import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import type { Notebook } from "./notebook.ts";
import { Call, unlessEmpty } from "./python.ts";
import { servedFacts } from "./served.ts";
import { shortHash } from "./short-hash.ts";
import { writerOf } from "./stage-sql.ts";
import { dimensionStep } from "./steps/dimension.ts";
import { exportStep } from "./steps/export.ts";
import { factStep } from "./steps/fact.ts";
import { formatStep, partStep, partsStep } from "./steps/format.ts";
import { personalCall } from "./steps/personal.ts";
import { seedStep } from "./steps/seed.ts";
import type { StepSource } from "./steps/step-code.ts";
import { tableStep } from "./steps/table.ts";
import { viewStep } from "./steps/view.ts";
import { renderTemplate } from "./templates.ts";

export interface CompiledStep {
  entity: Entity;
  needs: string[];
  summary: string;
  /** The step's declaration and function. */
  code: string;
  /** Changes exactly when the step's work does, variables' values aside. */
  hash: string;
  runtimes: string[];
  notebooks: Notebook[];
}

export function compileProject(project: Project): CompiledStep[] {
  return project.entities.map((entity) => compileStep(entity, project));
}

function compileStep(entity: Entity, project: Project): CompiledStep {
  const { needs = [], reads = {} } = project.graph[entity.name] ?? {};
  const source = stepSource(entity, project);
  const notebooks = source.notebooks ?? [];
  const facts = {
    kind: entity.kind,
    writes: entity.writes.map(({ name }) => name),
    reads: Object.keys(reads).length > 0 ? reads : undefined,
    needs: unlessEmpty(needs),
    part_of: entity.partOf,
    awaits_all: unlessEmpty(exportsDependedOn(entity, project)),
    variables: unlessEmpty([...new Set(entity.variables)]),
    repeatable: source.repeatable || undefined,
    timeout: entity.timeout,
    ...source.declare,
  };
  const hash = shortHash(JSON.stringify([facts, source.body, notebooks]));
  // Masking and serving change no row, so they are no part of the hash.
  const personal = personalCall(entity, project);
  const freshness = entity.freshness && new Call("FreshnessLimits", { ...entity.freshness });
  const served = servedFacts(entity, project);
  const declared = { file: entity.file, ...facts, ...source.hints, personal, freshness, served, version: hash };
  const declaration = new Call("@lakewright_step", declared, [entity.name]);
  const code = renderTemplate("steps/function.py.njk", {
    declaration,
    name: entity.name.toLowerCase(),
    body: source.body,
  });
  return { entity, needs, code, hash, notebooks, summary: source.summary, runtimes: source.runtimes };
}

function exportsDependedOn({ dependsOn }: Entity, project: Project): string[] {
  const named = dependsOn.map(({ name }) => {
    const lower = name.toLowerCase();
    return project.entities.find((other) => other.name.toLowerCase() === lower) ?? writerOf(project, lower);
  });
  return [...new Set(named.flatMap((other) => (other?.kind === "export" ? other.name : [])))];
}

function stepSource(entity: Entity, project: Project): StepSource {
  switch (entity.kind) {
    case "format":
      if ("parts" in entity) return partsStep(entity, project);
      return entity.partOf ? partStep(entity) : formatStep(entity, project);
    case "export":
      return exportStep(entity, project);
    case "seed":
      return seedStep(entity);
    case "table":
      return entity.isView ? viewStep(entity) : tableStep(entity);
    case "dimension":
      return dimensionStep(entity);
    case "fact":
      return factStep(entity);
  }
}
