import type { OutputChanges } from "../../generator/output-folder.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, type Context, contextOf } from "../command.ts";
import { print, printJson } from "../output.ts";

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
  const { renderFiles } = await import("../../generator/render.ts");
  const { OUTPUT_FOLDER, compareOutput, writeOutput } = await import("../../generator/output-folder.ts");
  const bundles = bundle ? await (await import("../../deploy/bundles.ts")).bundleFiles(project, on) : [];
  const files = new Map([...renderFiles(project), ...bundles]);
  const changes = check ? compareOutput(project.root, files) : writeOutput(project.root, files);
  if (check && changes.written.length + changes.removed.length > 0) process.exitCode = 1;
  if (json) return printJson(changes);
  print(changesText(changes, OUTPUT_FOLDER, { check: check ?? false, bundle: bundle ?? false }));
  for (const folder of new Set([...bundles].map(([path]) => path.split("/", 1)[0])))
    print(`Bundle: ${OUTPUT_FOLDER}/${folder}/`);
}

function changesText({ written, removed, unchanged }: OutputChanges, folder: string, { check, bundle }: Flags): string {
  const stale = [...written, ...removed];
  if (stale.length === 0) return `${folder}/ is up to date (${plural(unchanged, "file")}).`;
  if (!check) return `${folder}/: ${written.length} written, ${removed.length} removed, ${unchanged} unchanged.`;
  const advice = `Run \`lakewright render${bundle ? " --bundle" : ""}\`, and commit the result.`;
  return [...stale.map((path) => `stale: ${folder}/${path}`), advice].join("\n");
}
