import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { UsageError } from "../errors.ts";
import { checkShape } from "./check-shape.ts";
import { type Config, configSchema, PROJECT_FILE } from "./config.ts";
import { byLocation, DefinitionError, type Diagnostic, type Location, type Report, suggest } from "./diagnostics.ts";
import { buildGraph, type Graph } from "./graph.ts";
import type { Entity } from "./kinds/index.ts";
import { readEntities } from "./read-entities.ts";
import { readText } from "./read-text.ts";
import { selectEntities } from "./select.ts";
import { checkServing } from "./serving/read-serving.ts";
import { refuseTodo } from "./todo.ts";
import { type KeyPath, parseYaml, type Source } from "./yaml-source.ts";

/** A project whose definitions have no fault. */
export interface Project {
  /** The absolute path of the folder that holds lakewright.yml. */
  root: string;
  config: Config;
  /** Sorted by name. */
  entities: Entity[];
  graph: Graph;
  /** Where a key of the project file was written. */
  locate(path: KeyPath): Location;
}

/** Reads a project, or throws a DefinitionError that lists every fault. */
export function loadProject(folder = "."): Project {
  const root = resolve(folder);
  if (!existsSync(join(root, PROJECT_FILE))) {
    throw new UsageError(
      `there is no ${PROJECT_FILE} in ${root}`,
      "Name the project's folder with -C, or start one with `lakewright init`.",
    );
  }
  const faults: Diagnostic[] = [];
  const report: Report = (at, message, hint) => faults.push({ ...at, message, hint });

  const source = readProjectFile(root, report);
  const checked = source && checkShape(configSchema, source, report);
  const config = checked ?? salvage(source?.value);
  if (source) refuseTodo(config.todo, source, report);
  const locate = (path: KeyPath) => source?.locate(path) ?? { file: PROJECT_FILE, line: 1, column: 1 };
  const { entities, faulty } = readEntities(root, config, locate(["models"]), report);
  const project = { root, config, entities, graph: buildGraph(entities, faulty, config.targets, report), locate };
  checkTargetVariables(project, report);
  checkServing(project, report);
  if (faulty.size === 0) checkJobs(project, report);

  if (faults.length === 0) return project;
  throw new DefinitionError(faults.sort(byLocation));
}

function readProjectFile(root: string, report: Report): Source | undefined {
  const text = readText(root, PROJECT_FILE, report);
  return text === undefined ? undefined : parseYaml(PROJECT_FILE, text, report);
}

/** Enough of a faulty project file to go on and check the models. */
function salvage(value: unknown): Config {
  const { models, vars } = (value ?? {}) as Record<string, unknown>;
  return configSchema.safeParse({ name: "project", models, vars }).data ?? configSchema.parse({ name: "project" });
}

function checkTargetVariables({ config, locate }: Project, report: Report): void {
  for (const [target, { vars }] of Object.entries(config.targets)) {
    for (const name of Object.keys(vars).filter((name) => !Object.hasOwn(config.vars, name))) {
      const hint = `Give it a default under the project's vars. ${suggest(name, Object.keys(config.vars), "variables")}`;
      report(locate(["targets", target, "vars", name]), `"${name}" overrides no project variable`, hint);
    }
  }
}

function checkJobs(project: Project, report: Report): void {
  for (const [name, job] of Object.entries(project.config.jobs)) {
    try {
      selectEntities(project, job);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      report(project.locate(["jobs", name, "select"]), error.message, error.hint ?? "Mend the selector.");
    }
  }
}
