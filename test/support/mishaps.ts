import { join } from "node:path";

const PLUGIN = join(import.meta.dirname, "../spark/intake/mishaps.py");

/** The project file that makes runs die as `options` say. With none, they live again. */
export const mishaps = (options = {}) => ({
  ".lakewright/local/plugins.json": JSON.stringify([{ file: PLUGIN, options }]),
});
