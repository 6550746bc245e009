import { MERGED_FACTS, readSources, starWork } from "../star.mjs";

export const engine = "serverless";

export const { goals, measure } = starWork({
  id: "serverless",
  title: "A star on serverless",
  facts: MERGED_FACTS,
  goals: [1.3, 1.2, 15],
  prepare: readSources,
});
