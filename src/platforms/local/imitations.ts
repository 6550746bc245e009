/** The platforms whose renderings the engine executes. engine/lakewright_engine/platforms/ is the other side. */
import type { RenderedNotebook } from "../../generator/notebook.ts";

export const NOTEBOOK_FOLDER = "/Workspace/local";

interface Imitation {
  /** How one notebook names another. */
  address(notebook: RenderedNotebook): string;
  isAnsi: boolean;
}

export const IMITATIONS = {
  // ANSI mode is on, as on serverless compute.
  databricks: { address: ({ path }) => `${NOTEBOOK_FOLDER}/${path}`, isAnsi: true },
  fabric: { address: ({ name }) => name, isAnsi: false },
} satisfies Record<string, Imitation>;

export type Imitated = keyof typeof IMITATIONS;

export const DEFAULT_RENDERING: Imitated = "databricks";
