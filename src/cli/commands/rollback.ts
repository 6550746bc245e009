import type { Restore } from "../../contract/actions.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { followRun } from "../follow-run.ts";
import { alignColumns, printable, say } from "../output.ts";

function effectOf({ action, to_version, reason, later }: Restore): string {
  const effect = {
    restore: `restore to version ${to_version}`,
    empty: "empty (the run created it)",
    leave: `leave: ${reason}`,
  }[action];
  return later.length > 0
    ? `${effect}, losing ${later.slice(0, 3).join(", ")}${later.length > 3 ? ", …" : ""}`
    : effect;
}

export default {
  group: "Release:",
  summary: "Restore the tables that a run changed",
  examples: [
    ["lakewright rollback 20260301T050000Z-4f2a -t prod", "Show what would be restored, ask, then do it"],
    ["lakewright rollback 20260301T050000Z-4f2a --force --yes", "Restore even though later writes are lost"],
  ],
  define: (command) =>
    command
      .argument("<run>", "the run's id; see status --list")
      .option("--yes", "do not ask")
      .option("--force", "restore even where a later write would be lost")
      .action(async (run: string, { yes, force }: { yes?: boolean; force?: boolean }) => {
        const context = contextOf(command);
        const [project, { rollback }] = await Promise.all([context.load(), import("../../run/rollback.ts")]);
        const approve = async (restores: Restore[]) => {
          const lines = alignColumns(restores.map((restore) => [`  ${restore.table}`, effectOf(restore)]));
          say(
            printable(lines.length > 0 ? [`Rolling back ${run}:`, ...lines].join("\n") : `Run ${run} wrote no table.`),
          );
          const willRefuse = !force && restores.some(({ later }) => later.length > 0);
          if (!yes && !willRefuse) await (await import("../confirm.ts")).confirm("Go ahead?");
        };
        await followRun(context, (options) => rollback(project, { ...options, run, force, approve }));
      }),
} satisfies CommandSpec;
