/** The notebooks of a target, each bound to its lakehouse, in the layout of Fabric's git integration. */
import { renderWithSettings } from "../../generator/render.ts";
import type { Project } from "../../project/load-project.ts";
import type { Say } from "../../say.ts";
import { withWorkspace } from "../open-workspace.ts";
import type { BundleFiles } from "../platform.ts";
import { targetSettings } from "../target-settings.ts";
import { fabricFormat, fabricSource } from "./notebook-format.ts";
import { parseNotebook } from "./notebook-text.ts";
import type { FabricWorkspace } from "./workspace.ts";

/** Signs in, since the settings and each notebook's binding hold the ids of the workspace and the lakehouse. */
export function fabricBundle(project: Project, target: string, say: Say): Promise<BundleFiles> {
  return withWorkspace(project, { target, say }, async (workspace) => {
    const binding = await (workspace as FabricWorkspace).binding();
    return renderWithSettings(project, await targetSettings(project, workspace), "fabric").flatMap((notebook) => {
      const text = fabricSource(parseNotebook(notebook.text).blocks, binding);
      return Object.entries(fabricFormat.files({ ...notebook, text }));
    });
  });
}
