import type { Command } from "commander";
import { addCommand, type CommandSpec, contextOf, positiveNumber } from "../command.ts";
import { print, printJson, say } from "../output.ts";

async function localEngine(command: Command) {
  const { json, on, load } = contextOf(command);
  const [project, { openWorkspace }, { requireEngine }, launch] = await Promise.all([
    load(),
    import("../../platforms/open-workspace.ts"),
    import("../../platforms/local/pick-target.ts"),
    import("../../platforms/local/launch.ts"),
  ]);
  const workspace = requireEngine(await openWorkspace(project, on));
  return { json, home: workspace.engineHome, spark: workspace.target.spark, ...launch };
}

const start: CommandSpec = {
  group: "Run:",
  summary: "Start the engine, on loopback only",
  examples: [
    ["lakewright engine start", "Start it; it stops by itself after 30 idle minutes"],
    ["lakewright engine start --idle 480", "Keep it for a working day"],
  ],
  define: (command) =>
    command
      .option("--idle <minutes>", "stop after this long without a command", positiveNumber, 30)
      .action(async ({ idle }: { idle: number }) => {
        const { json, home, spark, openEngine } = await localEngine(command);
        const { info } = (await openEngine({ home, spark, say, idleSeconds: idle * 60 })).engine;
        if (json) printJson({ running: true, pid: info.pid, spark: info.spark, idle_minutes: idle });
        else
          print(
            `Spark ${info.spark} is running (process ${info.pid}). It stops after ${idle} idle minutes, or with \`lakewright engine stop\`.`,
          );
      }),
};

const stop: CommandSpec = {
  group: "Run:",
  summary: "Stop the engine",
  examples: [["lakewright engine stop", "Stop it now"]],
  define: (command) =>
    command.action(async () => {
      const { json, home, stopEngine } = await localEngine(command);
      const stopped = await stopEngine(home);
      if (json) printJson({ running: false, stopped });
      else print(stopped ? "The engine has stopped." : "No engine was running.");
    }),
};

export default {
  group: "Run:",
  summary: "Keep the local Spark engine warm between commands",
  examples: [...start.examples, ...stop.examples],
  define(command) {
    for (const [name, spec] of Object.entries({ start, stop })) addCommand(command, name, spec);
  },
} satisfies CommandSpec;
