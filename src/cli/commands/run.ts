import type { RunOptions } from "../../run/run.ts";
import { parseVariables } from "../../run/variables.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { followRun } from "../follow-run.ts";

export default {
  group: "Run:",
  summary: "Run the graph, or a selection of it",
  examples: [
    ["lakewright run", "Run everything on this machine"],
    ["lakewright run -s +fact_order -t dev", "Run a fact and all that it needs, in the dev workspace"],
    ["lakewright run --resume", "Run what failed or was skipped last time"],
    ["lakewright run -s sales+ --var month=2026-03", "Load one month again"],
  ],
  define: (command) =>
    command
      .option("-s, --select <selector...>", "name, +name, name+, tag:x, path:x, a glob, or changed:<git ref>")
      .option("--exclude <selector...>", "leave these out")
      .option("--full-refresh", "rebuild the tables, each in one commit")
      .option("--force", "also run steps whose inputs are unchanged")
      .option("--resume", "run what failed or was skipped in the last run")
      .option("--var <name=value...>", "override a variable for this run")
      .option("--requeue", "try quarantined rows again, under today's formats")
      .option("--defer <target>", "read the tables of unselected entities from this target")
      .option("--watch", "keep running, and load files as they land (local target)")
      .action(async ({ var: pairs = [], ...others }: RunOptions & { watch?: boolean; var?: string[] }) => {
        const flags = { ...others, vars: parseVariables(pairs) };
        const context = contextOf(command);
        if (flags.watch) return (await import("../watch-run.ts")).watchRun(context, flags);
        const [project, { run }] = await Promise.all([context.load(), import("../../run/run.ts")]);
        await followRun(context, (options) => run(project, { ...flags, ...options }));
      }),
} satisfies CommandSpec;
