import type { Selection } from "../../project/select.ts";
import { exitCodeOf } from "../../run/result.ts";
import { type CommandSpec, contextOf, interruption } from "../command.ts";
import { print, printJson } from "../output.ts";
import { showProgress } from "../progress.ts";
import { testsText } from "../show-tests.ts";

export default {
  group: "Run:",
  summary: "Run the scenario tests, in schemas that are thrown away",
  examples: [
    ["lakewright test", "Run every *.test.yml under the model folders"],
    ["lakewright test -s dim_customer", "Run one entity's scenarios"],
  ],
  define: (command) =>
    command
      .option("-s, --select <selector...>", "only these entities' scenarios")
      .option("--exclude <selector...>", "leave these out")
      .action(async (flags: Selection) => {
        const { load, on, json } = contextOf(command);
        const [project, { test }] = await Promise.all([load(), import("../../verify/scenarios/test.ts")]);
        const { say, update, end } = showProgress();
        const options = { ...flags, target: on.target, say, onProgress: update, signal: interruption() };
        const result = await test(project, options).finally(end);
        if (json) printJson(result);
        else print(testsText(result));
        process.exitCode = exitCodeOf(result);
      }),
} satisfies CommandSpec;
