import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { plural } from "../../wording.ts";
import { type CommandSpec, contextOf, positiveInteger } from "../command.ts";
import { print, printJson } from "../output.ts";

const DEFAULT_FILE = ".lakewright/report.html";

export default {
  group: "Look:",
  summary: "Write an HTML report of how the warehouse stands, and of its runs",
  examples: [
    ["lakewright report", `Write ${DEFAULT_FILE}`],
    ["lakewright report -t prod --runs 90 --out prod.html", "Report on prod, with 90 runs of history"],
  ],
  define: (command) =>
    command
      .argument("[run]", "show the warehouse as this run left it (default: as it is now)")
      .option("-o, --out <file>", `where to write it (default: ${DEFAULT_FILE} in the project)`)
      .option("--runs <count>", "how many runs the history covers (default: 30)", positiveInteger)
      .action(async (run: string | undefined, { out, runs }: { out?: string; runs?: number }) => {
        const { json, on, load } = contextOf(command);
        const [project, { report }] = await Promise.all([load(), import("../../report/report.ts")]);
        const { html, ...summary } = await report(project, { ...on, run, runs });
        const file = out ? resolve(out) : resolve(project.root, DEFAULT_FILE);
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, html);
        if (json) return printJson({ file, ...summary });
        const counts = [
          plural(summary.entities, "entity", "entities"),
          plural(summary.runs, "run"),
          plural(summary.rejected, "rejected file"),
        ];
        print(`Wrote ${file} (${counts.join(", ")}). Open it in a browser.`);
      }),
} satisfies CommandSpec;
