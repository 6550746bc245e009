// Facts that only grow, in a job whose JVM has just started.
import { inEngine, restartEngine } from "../engine.mjs";
import { GROWING_FACTS, starWork } from "../star.mjs";

export const warmsUpItself = true;

export const { goals, measure } = starWork({
  id: "growing",
  title: "A growing star on a young JVM",
  facts: GROWING_FACTS,
  goals: [1.4, 1.2, 15],
  async prepare() {
    await restartEngine();
    await inEngine("sources.three_small_merges");
  },
});
