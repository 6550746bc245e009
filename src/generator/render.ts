/** Pure: the same definitions give the same bytes, whatever the target, the clock or the machine. */

import type { DeployedSettings } from "../contract/settings.ts";
import { databricksFormat } from "../platforms/databricks/notebook-format.ts";
import { fabricFormat } from "../platforms/fabric/notebook-format.ts";
import type { Project } from "../project/load.ts";
import { compileProject } from "./compile.ts";
import { layOut } from "./layout.ts";
import { PLATFORMS, type Platform, type RenderedNotebook, type SourceFormat } from "./notebook.ts";
import { settingsNotebook } from "./settings.ts";

export const SOURCE_FORMATS: Record<Platform, SourceFormat> = { databricks: databricksFormat, fabric: fabricFormat };

/** A platform's notebooks, each after those that it pulls in. Only the settings are missing. */
export function renderNotebooks(project: Project, platform: Platform): RenderedNotebook[] {
  const { name } = project.config;
  return layOut(name, compileProject(project)).map((notebook) => SOURCE_FORMATS[platform].render(notebook, name));
}

export function renderSettings(settings: DeployedSettings, platform: Platform): RenderedNotebook {
  return SOURCE_FORMATS[platform].render(settingsNotebook(settings), settings.project);
}

/** Every file of dist-notebooks/, by its path there. */
export function renderFiles(project: Project): Map<string, string> {
  const { name } = project.config;
  const notebooks = layOut(name, compileProject(project));
  const files = new Map<string, string>();
  for (const platform of PLATFORMS) {
    const format = SOURCE_FORMATS[platform];
    for (const notebook of notebooks) {
      for (const [path, text] of Object.entries(format.files(format.render(notebook, name))))
        files.set(`${platform}/${path}`, text);
    }
  }
  return files;
}
