import type { FileResult } from "../../contract/results.ts";
import { isRejected } from "../../run/result.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { print, printable, printJson } from "../output.ts";
import { fileLines } from "../show-run.ts";

function verdictLines(file: FileResult): string[] {
  const { problem_count, quarantined, notes } = file as FileResult & {
    problem_count: number;
    quarantined: number;
    notes: string[];
  };
  const outcome = isRejected(file) ? file.outcome : "would be loaded";
  const remarks = [
    ...(problem_count > file.problems.length ? [`and more: ${plural(problem_count, "problem")} in all`] : []),
    ...(quarantined > 0 ? [`${plural(quarantined, "row")} would be set aside.`] : []),
    ...notes,
  ];
  return [...fileLines({ ...file, outcome }, Infinity), ...remarks.map((remark) => `  ${printable(remark)}`)];
}

export default {
  group: "Run:",
  summary: "Give a file's verdict and problems; move and load nothing",
  examples: [
    ["lakewright check ~/Downloads/march.csv --format customer", "See whether a file would load, and if not, why"],
    ["lakewright check samples/landing/*.csv", "Check each file by the format that its name belongs to"],
  ],
  define: (command) =>
    command
      .argument("<file...>", "files on this machine")
      .option("--format <name>", "the format to check against (default: the one that takes the file's name)")
      .action(async (paths: string[], { format }: { format?: string }) => {
        const { json, on, load } = contextOf(command);
        const [project, { check }] = await Promise.all([load(), import("../../verify/check.ts")]);
        const files = await check(project, paths, { ...on, format });
        if (json) printJson(files);
        else print(files.flatMap(verdictLines).join("\n"));
        if (files.some(isRejected)) process.exitCode = 3;
      }),
} satisfies CommandSpec;
