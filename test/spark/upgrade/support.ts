/** These tests know the product only by its command line and by what it stores. */
import { readdirSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";

let clock = 1_700_000_000;

/** Each file is a second younger than the one before, and all are long settled. */
export function land(project, files) {
  for (const [name, content] of Object.entries(files)) {
    project.write({ [`files/landing/${name}`]: content });
    utimesSync(project.path("files/landing", name), ++clock, clock);
  }
}

export function filesIn(project, folder) {
  const root = project.path("files", folder);
  const names = readdirSync(root, { recursive: true, encoding: "utf8" });
  return names.filter((name) => statSync(join(root, name)).isFile()).sort();
}

export const appendFormat = (name, more = {}) => ({
  [`models/formats/${name}.yml`]: JSON.stringify({
    files: `landing/${name}/*`,
    load: "append",
    columns: { id: "int" },
    ...more,
  }),
});

export const stepOf = (run, name) => run.steps.find((step) => step.name === name);

export const outcomesOf = (run, name) =>
  Object.fromEntries(stepOf(run, name).files.map((file) => [file.name, file.outcome]));

/** The rows of several queries as objects, by one statement. */
export async function recordsOf(release, project, queries) {
  const parts = Object.entries(queries).map(
    ([name, query]) =>
      `SELECT '${name}' part, to_json(struct(*), map('ignoreNullFields', 'false')) json FROM (${query})`,
  );
  const found = await release.json(project, ["query", parts.join(" UNION ALL ")]);
  const recordsIn = (name) => found.filter(({ part }) => part === name).map(({ json }) => JSON.parse(json));
  return Object.fromEntries(Object.keys(queries).map((name) => [name, recordsIn(name)]));
}

/** Sorted. Each row is its values joined by |, with - for null. */
export const lines = (records) =>
  records
    .map((record) =>
      Object.values(record)
        .map((value) => value ?? "-")
        .join("|"),
    )
    .sort();
