import type { OutputChanges } from "../../generator/output-folder.ts";
import type { FilesInTurn } from "../../generator/render.ts";
import type { Project } from "../../project/load-project.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, type Context, contextOf } from "../command.ts";
import { print, printJson } from "../output.ts";

const MAX_ENTITIES_HELD = 4000;

interface Flags {
  check?: boolean;
  bundle?: boolean;
  select?: string[];
  sql?: boolean;
}

export default {
  group: "Define:",
  summary: "Write the notebooks for both platforms to dist-notebooks/",
  examples: [
    ["lakewright render", "Write dist-notebooks/databricks/ and dist-notebooks/fabric/"],
    ["lakewright render --check", "Fail if the committed notebooks are stale"],
    ["lakewright render --bundle -t dev", "Also write a Databricks Asset Bundle to dist-notebooks/bundle-dev/"],
    ["lakewright render -s dim_customer --sql", "Print a stage's SQL, ready to paste into a SQL editor"],
  ],
  define: (command) =>
    command
      .option("--check", "write nothing; exit with 1 if anything would change")
      .option("--bundle", "also write a target's notebooks and settings for the platform's own deployment tools")
      .option("-s, --select <selector...>", "with --sql: the entities to print")
      .option("--sql", "print the stages' SQL with its substitutions filled in, and write nothing")
      .action((flags: Flags) => {
        if (flags.select && !flags.sql) command.error("error: -s goes with --sql; notebooks are rendered all together");
        if (flags.sql && (flags.check || flags.bundle))
          command.error("error: --sql takes neither --check nor --bundle");
        return (flags.sql ? printSql : writeFiles)(contextOf(command), flags);
      }),
} satisfies CommandSpec;

async function printSql({ json, load, on }: Context, { select = [] }: Flags): Promise<void> {
  const [project, { stageSql }] = await Promise.all([load(), import("../../generator/stage-sql.ts")]);
  const sql = stageSql(project, select, on.target);
  if (json) printJson({ sql });
  else print(sql);
}

async function writeFiles({ json, load, on }: Context, { check, bundle }: Flags): Promise<void> {
  const project = await load();
  const { OUTPUT_FOLDER, compareOutput, writeOutput } = await import("../../generator/output-folder.ts");
  const bundles = bundle ? await (await import("../../deploy/bundles.ts")).bundleFiles(project, on) : [];
  const notebooks = await notebookFiles(project);
  function* files() {
    yield* notebooks();
    yield* bundles;
  }
  const changes = check ? compareOutput(project.root, files) : writeOutput(project.root, files);
  if (check && changes.written.length + changes.removed.length > 0) process.exitCode = 1;
  if (json) return printJson(changes);
  print(changesText(changes, OUTPUT_FOLDER, { check: check ?? false, bundle: bundle ?? false }));
  for (const folder of new Set([...bundles].map(([path]) => path.split("/", 1)[0])))
    print(`Bundle: ${OUTPUT_FOLDER}/${folder}/`);
}

/** A large project trades time for memory: its files are made twice, and not held. */
async function notebookFiles(project: Project): Promise<FilesInTurn> {
  const { filesInTurn, renderFiles } = await import("../../generator/render.ts");
  if (project.entities.length > MAX_ENTITIES_HELD) {
    await keepHeapSmall();
    return filesInTurn(project);
  }
  const held = renderFiles(project);
  return () => held;
}

/** By default the heap may grow to four times what is in use. A new limit counts from the next collection. */
async function keepHeapSmall(): Promise<void> {
  const [{ setFlagsFromString }, { runInNewContext }] = await Promise.all([import("node:v8"), import("node:vm")]);
  setFlagsFromString("--heap-growing-percent=10");
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
}

function changesText({ written, removed, unchanged }: OutputChanges, folder: string, { check, bundle }: Flags): string {
  const stale = [...written, ...removed];
  if (stale.length === 0) return `${folder}/ is up to date (${plural(unchanged, "file")}).`;
  if (!check) return `${folder}/: ${written.length} written, ${removed.length} removed, ${unchanged} unchanged.`;
  const advice = `Run \`lakewright render${bundle ? " --bundle" : ""}\`, and commit the result.`;
  return [...stale.map((path) => `stale: ${folder}/${path}`), advice].join("\n");
}
