/** The one notebook that differs between targets: the defaults of every other notebook's parameters. */
import type { DeployedSettings } from "../contract/settings.ts";
import { type Notebook, SETTINGS_PATH } from "./notebook.ts";
import { renderTemplate } from "./templates.ts";

export function settingsNotebook(settings: DeployedSettings): Notebook {
  return {
    path: SETTINGS_PATH,
    role: "settings",
    cells: [
      { type: "markdown", text: renderTemplate("notebooks/settings.md.njk", settings) },
      { type: "python", text: renderTemplate("notebooks/settings.py.njk", { settings }) },
    ],
  };
}
