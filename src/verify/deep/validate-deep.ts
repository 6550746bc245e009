/** `validate --deep`: Spark analyses each stage against empty views that have its inputs' columns. */
import pLimit from "p-limit";
import { LakewrightError } from "../../errors.ts";
import { targetValues } from "../../generator/stage-sql.ts";
import { isEngineAtHand } from "../../platforms/local/launch.ts";
import { nearestLocalTarget, plainLocalTarget } from "../../platforms/local/pick-target.ts";
import { LocalWorkspace } from "../../platforms/local/workspace.ts";
import type { TargetOptions } from "../../platforms/open-workspace.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import { byLocation, type Diagnostic } from "../../project/diagnostics.ts";
import type { Project } from "../../project/load-project.ts";
import { Analyser } from "./analyser.ts";
import type { Lender } from "./known-tables.ts";
import { ScratchCatalog } from "./scratch-catalog.ts";

export interface DeepResult {
  diagnostics: Diagnostic[];
  /** The entities whose stages Spark analysed. */
  analysed: string[];
  /** Those that it could not, each with why. */
  unchecked: { name: string; reason: string }[];
}

const AT_ONCE = 4;

export function validateDeep(project: Project, options: TargetOptions = {}): Promise<DeepResult> {
  return withAnalysis(project, options, async (analyse) => {
    const { diagnostics, analysed, unchecked } = (await analyse(project)).result;
    return {
      diagnostics: diagnostics.sort(byLocation),
      analysed: analysed.sort(),
      unchecked: unchecked.sort((a, b) => a.name.localeCompare(b.name, "en")),
    };
  });
}

/** Analyses every entity of some version of the project. */
export type Analyse = (version: Project, lend?: Lender) => Promise<Analyser>;

/** A workspace target lends only its variables: the analysis always runs on this machine. */
export async function withAnalysis<T>(
  project: Project,
  { target = DEFAULT_TARGET, say = () => {}, installs = true }: TargetOptions & { installs?: boolean | undefined },
  use: (analyse: Analyse) => Promise<T>,
): Promise<T> {
  const local = nearestLocalTarget(project, target) ?? plainLocalTarget();
  const workspace = new LocalWorkspace(project, local, say);
  if (!installs && !(await isEngineAtHand(workspace.engineHome, local.spark)))
    throw new LakewrightError("Spark is not installed on this machine, and `--deep` would install it");
  const here = { home: workspace.home, prefix: local.schema_prefix ?? "" };
  const catalogs: ScratchCatalog[] = [];
  try {
    return await use(async (version, lend) => {
      const values = targetValues(version, target);
      const catalog = new ScratchCatalog(await workspace.engine());
      catalogs.push(catalog);
      const analyser = new Analyser(version, catalog, { ...values, ...here, lend });
      await analyseInOrder(version, analyser);
      return analyser;
    });
  } finally {
    for (const catalog of catalogs) catalog.close();
    await workspace.close();
  }
}

async function analyseInOrder({ entities, graph }: Project, analyser: Analyser): Promise<void> {
  const limit = pLimit(AT_ONCE);
  const done = new Set<string>();
  for (let waiting = entities; waiting.length > 0; waiting = waiting.filter(({ name }) => !done.has(name))) {
    const ready = waiting.filter(({ name }) => graph[name]?.needs.every((need) => done.has(need)));
    await Promise.all(ready.map((entity) => limit(() => analyser.analyse(entity))));
    for (const { name } of ready) done.add(name);
  }
}
