import { MERGED_FACTS, readSources, starWork } from "../star.mjs";

export const { goals, measure } = starWork({
  id: "star",
  title: "A star in a classic session",
  facts: MERGED_FACTS,
  goals: [1.4, 1.2, 20],
  prepare: readSources,
});
