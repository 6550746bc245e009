/** Spark on this machine. */
import type { Platform } from "../platform.ts";
import { under } from "../sandbox-folder.ts";
import { LOCAL_CATALOG, localTarget } from "./target.ts";

export const local: Platform<typeof localTarget> = {
  name: "local",
  title: "local",
  targetSchema: localTarget,
  deploys: false,
  defaultSchema: "default",

  open: async (project, target, say) => new (await import("./workspace.ts")).LocalWorkspace(project, target, say),
  catalog: () => LOCAL_CATALOG,
  stateKey: (target) => target.name,
  inSandbox: (target, folder) => ({ ...target, files: under(target.files, folder) }),
  deferTo: async (own, other) => (own.home === other.home ? { catalog_name: LOCAL_CATALOG } : undefined),
};
