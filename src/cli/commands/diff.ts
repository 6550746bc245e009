import { type CommandSpec, contextOf, interruption } from "../command.ts";
import { print, printJson } from "../output.ts";
import { differs, diffMarkdown, diffText } from "../show-diff.ts";

/** As for `plan`. */
const DIFFERS = 4;

interface Flags {
  against?: string;
  run?: string;
  exclude?: string[];
  ignore?: string[];
  samples?: number;
  markdown?: boolean;
  exitCode?: boolean;
}

const listed = (text: string, earlier: string[] = []) => [...earlier, ...text.split(",").map((name) => name.trim())];

export default {
  group: "Look:",
  summary: "Compare tables with another target's, or with before a run",
  examples: [
    ["lakewright diff -t mine --against prod", "Show what a sandbox's tables hold that production's do not"],
    ["lakewright diff dim_customer+ --run 20260301T050000Z-4f2a", "Show what has changed since that run began"],
    ["lakewright diff -t mine --against dev --markdown --samples 0", "Write the counts for a pull request"],
  ],
  define: (command) =>
    command
      .argument("[entity...]", "selectors, as for run -s; default: all")
      .option("--against <target>", "compare with this target's tables")
      .option("--run <id>", "compare with the tables as they were before this run")
      .option("--exclude <selector...>", "leave these entities out")
      .option("--ignore <columns>", "leave these columns out, separated by commas", listed)
      .option("--samples <count>", "rows to show of each kind of change (default: 5)", Number)
      .option("--markdown", "print the result as Markdown")
      .option("--exit-code", `exit with ${DIFFERS} if anything differs`)
      .action(async (select: string[], { markdown, exitCode, ...flags }: Flags) => {
        const { json, load, on } = contextOf(command);
        const [project, { diff }] = await Promise.all([load(), import("../../run/diff/diff.ts")]);
        const tables = await diff(project, { ...on, ...flags, select, signal: interruption() });
        const title = `${on.target} against ${flags.against ?? `itself before run ${flags.run}`}`;
        if (json) printJson(tables);
        else print((markdown ? diffMarkdown : diffText)(title, tables));
        if (tables.some(({ status }) => status === "failed")) process.exitCode = 1;
        else if (exitCode && tables.some(differs)) process.exitCode = DIFFERS;
      }),
} satisfies CommandSpec;
