import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { PAGES } from "../../support/docs.ts";
import { REPOSITORY } from "../../support/project.ts";

const anchorsOf = ({ prose }) =>
  [...prose.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = ({ path, prose }) =>
  [...prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
    file: file ? posix.join(posix.dirname(path), file) : path,
    anchor,
  }));

function leadsSomewhere({ file, anchor }) {
  const page = PAGES.find(({ path }) => path === file);
  return page && anchor ? anchorsOf(page).includes(anchor) : existsSync(join(REPOSITORY, file));
}

test.each(PAGES)("the links of $path lead somewhere", (page) => {
  expect(linksOf(page).filter((link) => !leadsSomewhere(link))).toEqual([]);
});

test("the index lists every page", () => {
  const listed = linksOf(PAGES.find(({ path }) => path === "docs/README.md")).map(({ file }) => file);
  expect(PAGES.map(({ path }) => path).filter((path) => !path.endsWith("README.md") && !listed.includes(path))).toEqual(
    [],
  );
});
