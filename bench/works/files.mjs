import { loadFiles } from "../load-files.mjs";

export const goals = { "Many files": { against: ["hand-written"], times: 63, onStorage: 30 } };

export const measure = async ({ files }, round) => ({ "Many files": await loadFiles(`files${round}`, files, 1000) });
