/** The one notebook that differs between targets: the defaults of every other notebook's parameters. */
import type { Config } from "../project/config.ts";
import type { Variables } from "../project/entity.ts";
import { type Notebook, SETTINGS_PATH } from "./notebook.ts";
import { renderTemplate } from "./templates.ts";

/** Mirrors `Settings` in templates/runtime/base/settings.py. */
export interface Settings {
  /** The version that rendered the notebooks. After an upgrade no step counts as unchanged. */
  lakewright?: string;
  project: string;
  target: string;
  platform: "local" | "databricks" | "fabric";
  catalog_name: string;
  /** As Spark and the platform's file utilities name it. */
  files_root: string;
  /** Under the files root: the lease, the results of runs and the deployment record. */
  state_folder: string;
  /** The absolute workspace folder of the notebooks, on Databricks. */
  notebook_folder: string;
  schema_prefix: string;
  /** The secret scope, or the Key Vault's URL. */
  secrets: string;
  vars: Variables;
  parallelism: number;
  timeout: number;
  /** The entities that each job selects. */
  jobs: Record<string, string[]>;
  notify: Config["notify"];
  /** Identifies what is deployed. When set, a run starts only if the deployment record agrees. */
  deployment: string;
  commit: string | null;
  /** What only one platform needs, such as the ids of a Fabric workspace. */
  platform_details: Record<string, unknown>;
}

export function settingsNotebook(settings: Settings): Notebook {
  return {
    path: SETTINGS_PATH,
    role: "settings",
    cells: [
      { type: "markdown", text: renderTemplate("notebooks/settings.md.njk", settings) },
      { type: "python", text: renderTemplate("notebooks/settings.py.njk", { settings }) },
    ],
  };
}
