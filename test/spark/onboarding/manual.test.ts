import { expect, test } from "vitest";
import { validateDeep } from "../../../src/verify/deep/validate-deep.ts";
import { PAGES, projectsOf } from "../../support/docs.ts";
import { RUNS_LONG_TESTS } from "../../support/project.ts";

const withFiles = PAGES.filter(({ blocks }) => blocks.some(({ file }) => file));

test.runIf(RUNS_LONG_TESTS).each(withFiles)("Spark finds no fault in the examples of $path", async (page) => {
  const { project } = [...projectsOf(page)].at(-1);
  const { diagnostics } = await validateDeep(project.load(), {});
  expect(diagnostics).toEqual([]);
});
