/** Writes a pipeline for a project: checks and a plan on a pull request, a deploy on merge, production on approval. */
import { existsSync } from "node:fs";
import { mkdir, realpath, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { UsageError } from "../../errors.ts";
import { renderTemplate } from "../../generator/templates.ts";
import { openRepository } from "../../git/repository.ts";
import { loadProject } from "../../project/load-project.ts";
import { CI_SYSTEMS, type CiSystem, pipelineOf } from "./pipeline.ts";

export type { CiSystem };

export interface WrittenCi {
  /** Paths relative to the project's folder. */
  written: string[];
  /** Those that were there already, and were left as they are. */
  kept: string[];
  /** What is left for a person to set up. */
  notes: string[];
}

export async function writeCi(root: string, system: CiSystem): Promise<WrittenCi> {
  if (!CI_SYSTEMS.includes(system))
    throw new UsageError(`there is no pipeline for "${system}"`, `Use ${CI_SYSTEMS.join(" or ")}.`);
  const project = loadProject(await realpath(root));
  const repository = await openRepository(project.root, "a pipeline").catch(() => undefined);
  const pipeline = await pipelineOf(project, repository, system);
  // GitHub looks only at the top of a repository, where several projects may each want a workflow.
  const workflow = `.github/workflows/lakewright${repository?.prefix ? `-${project.config.name}` : ""}.yml`;
  const file =
    system === "github" ? join(repository?.top ?? project.root, workflow) : join(project.root, "azure-pipelines.yml");
  const path = relative(project.root, file);
  if (existsSync(file)) return { written: [], kept: [path], notes: [] };

  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, `${renderTemplate(`ci/${system}.yml.njk`, { ...pipeline, ...QUOTING })}\n`, { flag: "wx" });
  const missing = [pipeline.dev, pipeline.prod].filter((name) => name && !Object.hasOwn(project.config.targets, name));
  const notes = [
    ...(missing.length > 0 ? [`Add the targets ${missing.join(" and ")} to lakewright.yml.`] : []),
    `The comment at the top of ${path} lists the identities and the approval to set up.`,
  ];
  return { written: [path], kept: [], notes };
}

const QUOTING = {
  yaml: (text: string) => JSON.stringify(text),
  /** One of GitHub's expressions, whose braces are also nunjucks'. */
  expression: (text: string) => `\${{ ${text} }}`,
};
