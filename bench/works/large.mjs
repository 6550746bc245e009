import { loadFiles } from "../load-files.mjs";

export const goals = { "One large file": { against: ["hand-written"], times: 1.6 } };

export const measure = async ({ largeRows }, round) => ({
  "One large file": await loadFiles(`large${round}`, 1, largeRows, "shuffled"),
});
