/** An Asset Bundle of a target: its notebooks, its settings and its jobs. */
import { renderWithSettings } from "../../generator/render.ts";
import type { Project } from "../../project/load-project.ts";
import { resolveTarget, targetAsWritten } from "../../project/resolve-target.ts";
import type { BundleFiles } from "../platform.ts";
import { resolveSandbox } from "../sandbox.ts";
import { statedAddresses } from "../stated-addresses.ts";
import { targetSettings } from "../target-settings.ts";
import { type BundleJob, bundleFile } from "./bundle-file.ts";
import { desiredJobs } from "./job-settings.ts";
import { locationOf } from "./location.ts";
import { databricksFormat } from "./notebook-format.ts";
import type { DatabricksTarget } from "./target.ts";

/** Made offline. What only signing in needs is left to Databricks' CLI, so its variables need not be set. */
export async function databricksBundle(project: Project, name: string): Promise<BundleFiles> {
  const written = targetAsWritten(project, name) as DatabricksTarget;
  const { host, profile: _, warehouse_id: __, endpoints: ___, ...needed } = written;
  const offline = { ...project, config: { ...project.config, targets: { [name]: needed } } };
  const target = (await resolveSandbox(project.root, resolveTarget(offline, name))) as DatabricksTarget;
  const location = locationOf(project, target);
  // Beside a deploy's folder and not in it: `databricks bundle destroy` removes the whole of its root.
  const root = `${location.folder}.bundle`;
  const workspaceSettings = async () => ({
    catalog_name: target.catalog,
    files_root: location.files,
    notebook_folder: `${root}/files`,
    secrets: target.secrets ?? "",
    platform_details: statedAddresses(target.endpoints),
  });
  const settings = await targetSettings(project, { target, workspaceSettings });

  const selections = [["", project.entities.map(({ name }) => name)] as const, ...Object.entries(settings.jobs)];
  const jobs = desiredJobs(project, target, location).map((job, index): BundleJob => {
    // Without our tag, a deploy never takes this job for its own.
    const { tasks, tags: _tags, description: _description, parameters: _parameters, ...rest } = job;
    const [{ task_key: _key, notebook_task: _notebook, ...compute }] = tasks as [Record<string, unknown>];
    const [jobName, selection] = selections[index] ?? ["", []];
    const key = [project.config.name, jobName].filter(Boolean).join("_");
    return { key, settings: { ...rest, name: `${job.name} [bundle]` }, compute, selection };
  });
  const url = host && !host.includes("${") ? host.replace(/^(?!https?:)/, "https://") : undefined;
  return [
    ["databricks.yml", bundleFile(project, { target: target.name, host: url, root, jobs })],
    ...renderWithSettings(project, settings, "databricks").flatMap((it) => Object.entries(databricksFormat.files(it))),
  ];
}
