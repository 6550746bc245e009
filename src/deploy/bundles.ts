/** A target's notebooks with its settings, for teams that deploy with the platform's own tools. */
import type { DeployedSettings } from "../contract/settings.ts";
import { UsageError } from "../errors.ts";
import type { Platform, RenderedNotebook } from "../generator/notebook.ts";
import { renderNotebooks, renderSettings, SOURCE_FORMATS } from "../generator/render.ts";
import { type BundleJob, bundleFile } from "../platforms/databricks/bundle-file.ts";
import { desiredJobs } from "../platforms/databricks/job-settings.ts";
import { placeOf } from "../platforms/databricks/location.ts";
import { fabricSource } from "../platforms/fabric/notebook-format.ts";
import { parseNotebook } from "../platforms/fabric/notebook-text.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import { placeSandbox } from "../platforms/sandbox.ts";
import { targetSettings } from "../platforms/target-settings.ts";
import type { TargetOn } from "../project/config.ts";
import type { Project } from "../project/load.ts";
import { resolveTarget } from "../project/resolve-target.ts";

type Files = [path: string, text: string][];

/** Files by their path under dist-notebooks/: for the named target, or else for every Databricks one but sandboxes. */
export async function bundleFiles(project: Project, options: TargetOptions = {}): Promise<Map<string, string>> {
  const { targets } = project.config;
  const names =
    options.target && options.target !== "local"
      ? [options.target]
      : Object.keys(targets).filter((name) => targets[name]?.platform === "databricks" && !targets[name].schema_prefix);
  if (names.length === 0)
    throw new UsageError(
      "a bundle is for one workspace, and no Databricks target is defined",
      "Add one, or name a Fabric target with -t.",
    );
  const files = new Map<string, string>();
  for (const name of names) {
    const target = Object.hasOwn(targets, name) ? targets[name] : undefined;
    const bundle =
      target?.platform === "databricks"
        ? databricksBundle(project, { ...target, name })
        : fabricBundle(project, { ...options, target: name });
    for (const [path, text] of await bundle) files.set(`bundle-${name.replace(/[^\w-]/g, "_")}/${path}`, text);
  }
  return files;
}

function notebookFiles(
  project: Project,
  platform: Platform,
  settings: DeployedSettings,
  change = (it: RenderedNotebook) => it,
): Files {
  return [...renderNotebooks(project, platform), renderSettings(settings, platform)].flatMap((notebook) =>
    Object.entries(SOURCE_FORMATS[platform].files(change(notebook))),
  );
}

/** Made offline. What only signing in needs is left to Databricks' CLI, so its variables need not be set. */
async function databricksBundle(project: Project, written: TargetOn<"databricks">): Promise<Files> {
  const { host, profile: _, warehouse_id: __, endpoints: ___, ...needed } = written;
  const offline = { ...project, config: { ...project.config, targets: { [written.name]: needed } } };
  const target = (await placeSandbox(project.root, resolveTarget(offline, written.name))) as TargetOn<"databricks">;
  const place = placeOf(project, target);
  // Beside a deploy's folder and not in it: `databricks bundle destroy` removes the whole of its root.
  const root = `${place.folder}.bundle`;
  const placement = async () => ({
    ...{ catalog_name: target.catalog, files_root: place.files, notebook_folder: `${root}/files` },
    ...{ secrets: target.secrets ?? "", platform_details: {} },
  });
  const settings = await targetSettings(project, { target, placement });

  const selections = [["", project.entities.map(({ name }) => name)] as const, ...Object.entries(settings.jobs)];
  const jobs = desiredJobs(project, target, place).map((job, index): BundleJob => {
    // Without our tag, a deploy never takes this job for its own.
    const { tasks, tags: _tags, description: _description, parameters: _parameters, ...rest } = job;
    const [{ task_key: _key, notebook_task: _notebook, ...compute }] = tasks as [Record<string, unknown>];
    const [name, selection] = selections[index] ?? ["", []];
    const key = [project.config.name, name].filter(Boolean).join("_");
    return { key, settings: { ...rest, name: `${job.name} [bundle]` }, compute, selection };
  });
  const url = host && !host.includes("${") ? host.replace(/^(?!https?:)/, "https://") : undefined;
  return [
    ["databricks.yml", bundleFile(project, { target: target.name, host: url, root, jobs })],
    ...notebookFiles(project, "databricks", settings),
  ];
}

/** Signs in, since the settings and each notebook's binding hold the ids of the workspace and the lakehouse. */
function fabricBundle(project: Project, options: TargetOptions): Promise<Files> {
  return withWorkspace(project, options, async (workspace) => {
    const { FabricWorkspace } = await import("../platforms/fabric/workspace.ts");
    if (!(workspace instanceof FabricWorkspace))
      throw new UsageError(
        `${workspace.target.name} is local, so it has no bundle`,
        "Name a workspace's target with -t.",
      );
    const binding = await workspace.binding();
    return notebookFiles(project, "fabric", await targetSettings(project, workspace), (notebook) => ({
      ...notebook,
      text: fabricSource(parseNotebook(notebook.text).blocks, binding),
    }));
  });
}
