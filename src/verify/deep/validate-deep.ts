/** `validate --deep`: Spark analyses each stage against empty views that have its inputs' columns. */
import pLimit from "p-limit";
import { targetValues } from "../../generator/stage-sql.ts";
import { nearestLocalTarget, plainLocalTarget } from "../../platforms/local/pick-target.ts";
import { LocalWorkspace } from "../../platforms/local/workspace.ts";
import type { TargetOptions } from "../../platforms/open-workspace.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import { byLocation, type Diagnostic } from "../../project/diagnostics.ts";
import type { Project } from "../../project/load-project.ts";
import { Analyser } from "./analyser.ts";
import { ScratchCatalog } from "./scratch-catalog.ts";

export interface DeepResult {
  diagnostics: Diagnostic[];
  /** The entities whose stages Spark analysed. */
  analysed: string[];
  /** Those that it could not, each with why. */
  unchecked: { name: string; reason: string }[];
}

const AT_ONCE = 4;

/** A workspace target lends only its variables: the analysis always runs on this machine. */
export async function validateDeep(
  project: Project,
  { target = DEFAULT_TARGET, say = () => {} }: TargetOptions = {},
): Promise<DeepResult> {
  const values = targetValues(project, target);
  const local = nearestLocalTarget(project, target) ?? plainLocalTarget();
  const workspace = new LocalWorkspace(project, local, say);
  let catalog: ScratchCatalog | undefined;
  try {
    catalog = new ScratchCatalog(await workspace.engine());
    const analyser = new Analyser(project, catalog, {
      ...values,
      home: workspace.home,
      prefix: local.schema_prefix ?? "",
    });
    const limit = pLimit(AT_ONCE);
    const done = new Set<string>();
    for (let waiting = project.entities; waiting.length > 0; waiting = waiting.filter(({ name }) => !done.has(name))) {
      const ready = waiting.filter(({ name }) => project.graph[name]?.needs.every((need) => done.has(need)));
      await Promise.all(ready.map((entity) => limit(() => analyser.analyse(entity))));
      for (const { name } of ready) done.add(name);
    }
    const { diagnostics, analysed, unchecked } = analyser.result;
    return {
      diagnostics: diagnostics.sort(byLocation),
      analysed: analysed.sort(),
      unchecked: unchecked.sort((a, b) => a.name.localeCompare(b.name, "en")),
    };
  } finally {
    await workspace.close();
    catalog?.close();
  }
}
