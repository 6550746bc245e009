/** Pure: the same definitions give the same bytes, whatever the target, the clock or the machine. */

import type { DeployedSettings } from "../contract/settings.ts";
import { notebookFormatOf, PLATFORMS } from "../platforms/index.ts";
import type { Project } from "../project/load-project.ts";
import { compileProject } from "./compile.ts";
import { layOut } from "./layout.ts";
import type { RenderedNotebook } from "./notebook.ts";
import { settingsNotebook } from "./settings.ts";

/** A platform's notebooks, each after those that it pulls in. Only the settings are missing. */
export function renderNotebooks(project: Project, platform: string): RenderedNotebook[] {
  const { name } = project.config;
  const format = notebookFormatOf(platform);
  return layOut(name, compileProject(project)).map((notebook) => format.render(notebook, name));
}

export function renderSettings(settings: DeployedSettings, platform: string): RenderedNotebook {
  return notebookFormatOf(platform).render(settingsNotebook(settings), settings.project);
}

/** All that a target runs. */
export function renderWithSettings(project: Project, settings: DeployedSettings, platform: string): RenderedNotebook[] {
  return [...renderNotebooks(project, platform), renderSettings(settings, platform)];
}

/** Gives each file's path and text, as often as it is called. */
export type FilesInTurn = () => Iterable<[path: string, text: string]>;

/** Every file of dist-notebooks/, by its path there. */
export function renderFiles(project: Project): Map<string, string> {
  return new Map(filesInTurn(project)());
}

/** The same, made one by one at each call, so that none has to be held. */
export function filesInTurn(project: Project): FilesInTurn {
  const { name } = project.config;
  const notebooks = layOut(name, compileProject(project));
  return function* () {
    for (const { name: folder, notebookFormat: format } of PLATFORMS) {
      if (!format) continue;
      for (const notebook of notebooks) {
        for (const [path, text] of Object.entries(format.files(format.render(notebook, name))))
          yield [`${folder}/${path}`, text];
      }
    }
  };
}
