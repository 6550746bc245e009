/** The databricks.yml of an Asset Bundle, in which every entity is a task. */
import { stringify } from "yaml";
import { UsageError } from "../../errors.ts";
import { ORCHESTRATOR_PATH } from "../../generator/notebook.ts";
import type { Project } from "../../project/load-project.ts";

const MAX_TASKS = 1000;

export interface BundleJob {
  key: string;
  /** In the Jobs API's words, apart from tasks and parameters. */
  settings: object;
  /** What each task is told of its compute. */
  compute: object;
  /** Entities, or steps that one makes at run time. */
  selection: string[];
}

export interface BundleSpec {
  target: string;
  host: string | undefined;
  /** The bundle's own workspace folder. Its notebooks arrive in `files` under it. */
  root: string;
  jobs: BundleJob[];
}

const PARAMETERS = [
  { name: "full_refresh", default: "" },
  { name: "force", default: "" },
  // A committed file cannot hold its own commit, so Databricks' CLI fills it in.
  { name: "overrides", default: `{"commit": "\${bundle.git.commit}"}` },
];

export function bundleFile(project: Project, { target, host, root, jobs }: BundleSpec): string {
  const resources = jobs.map((job) => [
    job.key,
    { ...job.settings, parameters: PARAMETERS, tasks: tasks(project, job) },
  ]);
  const bundle = {
    bundle: { name: project.config.name },
    targets: { [target]: { default: true, workspace: { host, root_path: root } } },
    resources: { jobs: Object.fromEntries(resources) },
  };
  const text = stringify(bundle, { lineWidth: 0, aliasDuplicateObjects: false, version: "1.1" });
  return `# Written by \`lakewright render --bundle\`. Change lakewright.yml or the definitions, not this.\n${text}`;
}

function tasks({ entities, graph }: Project, { key, selection, compute }: BundleJob): object[] {
  const steps = new Map<string, string[]>();
  for (const step of selection) {
    const entity = step.replace(/\..*/s, "");
    steps.set(entity, [...(steps.get(entity) ?? []), step]);
  }
  if (steps.size === 0 || steps.size > MAX_TASKS)
    throw new UsageError(
      `the job ${key} would have ${steps.size} tasks, and Databricks takes 1 to ${MAX_TASKS}`,
      "Use `lakewright deploy`, whose jobs have one task.",
    );
  /** The nearest upstream entities that are in the job. */
  const waitsFor = (name: string): string[] => {
    const reached = new Set(graph[name]?.needs);
    for (const need of reached) if (!steps.has(need)) for (const next of graph[need]?.needs ?? []) reached.add(next);
    return [...reached].filter((need) => steps.has(need)).sort();
  };
  return entities.flatMap(({ name, kind }) => {
    const chosen = steps.get(name);
    if (!chosen) return [];
    const notebook_task = chosen.includes(name)
      ? { notebook_path: `./${kind}s/${name}.py` }
      : { notebook_path: `./${ORCHESTRATOR_PATH}.py`, base_parameters: { select: chosen.join(",") } };
    const upstream = waitsFor(name).map((task_key) => ({ task_key }));
    return [{ task_key: name, depends_on: upstream.length > 0 ? upstream : undefined, notebook_task, ...compute }];
  });
}
