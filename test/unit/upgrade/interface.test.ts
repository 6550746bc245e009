/** What scripts, programs and definitions rely on in an earlier release is still there. */
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { Project } from "ts-morph";
import { expect, test } from "vitest";
import { TestProject, temporaryFolder } from "../../support/project.ts";
import { describeUpgrade, lostFromJson, today } from "../../support/release.ts";
import { commandsIn, flagsIn, lostFromHelp, lostFromSchema } from "./losses.ts";

const SCHEMAS = ".vscode/lakewright";

/** The help of a command and of all under it, by command line. */
async function helpPages(release, project, words = []) {
  const { stdout } = await release.cli(project, [...words, "--help"]);
  const pages = { [["lakewright", ...words].join(" ")]: stdout };
  for (const name of commandsIn(stdout)) Object.assign(pages, await helpPages(release, project, [...words, name]));
  return pages;
}

/** Types too. Only the index is read, so it must name what it exports. */
function declaredExports({ folder }) {
  const source = new Project({ skipLoadingLibFiles: true, compilerOptions: { noResolve: true, types: [] } });
  const index = source.addSourceFileAtPath(join(folder, "src/index.ts"));
  return index.getExportSymbols().map((symbol) => symbol.getName());
}

const builtLibrary = ({ bin }) => import(join(dirname(bin), "../index.js"));

async function started(release, ...flags) {
  const project = new TestProject().write({ "lakewright.yml": null });
  return { project, printed: await release.json(project, ["init", ...flags]) };
}

/** Uses the commands that need neither Spark nor a workspace, and gives what each printed. */
async function workOffline(release) {
  const { project, printed: init } = await started(release, "--empty");
  project.write({
    "product.csv": "id,name\n1,Bell\n2,Horn\n",
    "theirs/Facts/visit.sql": "SELECT 1 AS id",
    "models/tables/total.sql": "SELECT 1 AS n",
  });
  const printed = { init };
  const env = { LAKEWRIGHT_ENGINE: temporaryFolder() };
  const use = async (line, code = 0) => {
    printed[`${line} (exit ${code})`] = await release.json(project, line.split(" "), { code, env });
  };
  await use("add format product.csv");
  await use("add dimension silver.product --keys id --history name");
  await use("add fact silver.product --name fact_product --keys id");
  await use("add --from theirs --load visit=append");
  await use("validate");
  await use("render --check", 1);
  await use("render");
  await use("render --sql -s total");
  await use("upload product.csv --format product");
  await use("status");
  await use("engine stop");
  await use("run --no-such-flag", 2);
  await use("plan -t nowhere", 2);
  await use("add stage churn --kind table");
  project.write({ "models/tables/total.yml": "lod: append" });
  await use("validate", 2);
  await use("render", 2);
  return printed;
}

describeUpgrade((old) => {
  test("every command, flag and choice", { timeout: 300_000 }, async () => {
    const project = new TestProject();
    const [before, after] = await Promise.all([helpPages(old, project), helpPages(today, project)]);
    expect(flagsIn(before["lakewright add stage"])).toEqual(expect.arrayContaining(["--json", '--kind "fact"']));
    const lost = Object.entries(before).flatMap(([line, help]) =>
      (after[line] ? lostFromHelp(help, after[line]) : ["is gone"]).map((loss) => `${line}: ${loss}`),
    );
    expect(lost).toEqual([]);
  });

  test("every export of the library", async () => {
    const names = declaredExports(old);
    expect(names).toEqual(expect.arrayContaining(["run", "RunResult"]));
    expect(declaredExports(today)).toEqual(expect.arrayContaining(names));

    const kinds = (library) => Object.fromEntries(Object.entries(library).map(([name, value]) => [name, typeof value]));
    expect(kinds(await builtLibrary(today))).toMatchObject(kinds(await builtLibrary(old)));
  });

  test("every key of a project that the library has loaded", async () => {
    const { project } = await started(old);
    const keysOf = (value, path = "") =>
      Object.entries(value && typeof value === "object" ? value : {}).flatMap(([key, inner]) => {
        const at = Array.isArray(value) ? path : `${path}.${key}`;
        return [at, ...keysOf(inner, at)];
      });
    const loaded = async (release) => new Set(keysOf(await (await builtLibrary(release)).load(project.root)));
    const [was, now] = [await loaded(old), await loaded(today)];
    expect(was).toContain(".entities.load.keys");
    expect([...was].filter((key) => !now.has(key))).toEqual([]);
  });

  test("every key and value that the editor schemas accept", async () => {
    const [before, after] = await Promise.all([started(old, "--empty"), started(today, "--empty")]);
    const files = readdirSync(before.project.path(SCHEMAS));
    expect(files).toEqual(expect.arrayContaining(["project.json", "format.json"]));
    const lost = files.flatMap((file) => {
      const [was, now] = [before, after].map(({ project }) => JSON.parse(project.read(`${SCHEMAS}/${file}`)));
      return lostFromSchema(was, now).map((loss) => `${file}: ${loss}`);
    });
    expect(lost).toEqual([]);
  });

  test("its example is valid, and renders over its notebooks", async () => {
    const { project } = await started(old);
    const { entities } = await old.json(project, ["validate"]);
    await old.json(project, ["render"]);
    expect(await today.json(project, ["validate"])).toMatchObject({ valid: true, entities, diagnostics: [] });
    await today.json(project, ["render"]);
    expect(await today.json(project, ["render", "--check"])).toMatchObject({ written: [], removed: [] });
  });

  test("the exit codes of the offline commands, and every key and type of their JSON", {
    timeout: 300_000,
  }, async () => {
    const [before, after] = await Promise.all([workOffline(old), workOffline(today)]);
    expect(lostFromJson(before, after)).toEqual([]);
  });
});
