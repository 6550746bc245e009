import { outcomeWords } from "../../run/result.ts";
import { type CommandSpec, contextOf, positiveInteger } from "../command.ts";
import { alignColumns, print, printJson } from "../output.ts";
import { runText } from "../show-run.ts";

export default {
  group: "Look:",
  summary: "Show the latest run and how the warehouse stands, or another run",
  examples: [
    ["lakewright status -t prod", "Show the latest run in prod, and all that is failing or stale"],
    ["lakewright status --list", "List the last twenty runs"],
  ],
  define: (command) =>
    command
      .argument("[run]", "a run's id")
      .option("--list [count]", "list the latest runs (default: 20)", positiveInteger)
      .action(async (run: string | undefined, { list }: { list?: number | true }) => {
        const { json, on, load } = contextOf(command);
        const [project, { recentRuns, status }] = await Promise.all([load(), import("../../run/status.ts")]);
        const none = `There has been no run on ${on.target}.`;
        if (list) {
          const runs = await recentRuns(project, { ...on, count: list === true ? 20 : list });
          const rows = runs.map((r) => [
            r.run,
            r.action,
            outcomeWords(r),
            `${r.seconds.toFixed(1)} s`,
            r.commit ?? "",
            r.started_by ?? "",
          ]);
          return json ? printJson(runs) : print(alignColumns(rows, [3]).join("\n") || none);
        }
        const result = await status(project, { ...on, run });
        if (!result) return json ? printJson(null) : print(none);
        const { standing: standingOf } = await import("../../run/standing/standing.ts");
        const standing = run ? undefined : await standingOf(project, { target: on.target });
        return json ? printJson({ ...result, standing }) : print(runText(result, standing, project));
      }),
} satisfies CommandSpec;
