/** A Databricks workspace with Unity Catalog. */
import type { Platform } from "../platform.ts";
import { under } from "../sandbox-folder.ts";
import { databricksCautions } from "./cautions.ts";
import { databricksFormat } from "./notebook-format.ts";
import { databricksTarget } from "./target.ts";

export const databricks: Platform<typeof databricksTarget> = {
  name: "databricks",
  title: "Databricks",
  targetSchema: databricksTarget,
  notebookFormat: databricksFormat,
  deploys: true,
  defaultSchema: "default",
  bundle: {
    isOffline: true,
    toolFolders: [".databricks"],
    files: async (project, target) => (await import("./bundle.ts")).databricksBundle(project, target),
  },
  pipelineSignIn: {
    github: {
      environment: { DATABRICKS_AUTH_TYPE: "github-oidc" },
      variables: ["DATABRICKS_HOST", "DATABRICKS_CLIENT_ID"],
    },
    azure: { environment: { DATABRICKS_AUTH_TYPE: "azure-cli" } },
  },

  cautions: databricksCautions,
  open: async (project, target, say) => new (await import("./workspace.ts")).DatabricksWorkspace(project, target, say),
  catalog: (target) => target.catalog,
  stateKey: (target) => target.catalog,
  inSandbox: (target, folder) => ({
    ...target,
    files: under(target.files, folder),
    folder: target.folder && under(target.folder, folder),
  }),
  deferTo: async (_own, other) => ({ catalog_name: other.catalog }),
};
