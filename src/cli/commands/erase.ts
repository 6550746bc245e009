import type { Erasure } from "../../erase/erase.ts";
import { UsageError } from "../../errors.ts";
import { type CommandSpec, contextOf, interruption } from "../command.ts";
import { print, printJson, say } from "../output.ts";

/** No message quotes a pair, as it may be the key. */
function keyOf(pairs: string[]): Record<string, string> {
  const entries = pairs.map((pair) => /^([^=]+)=(.*)$/s.exec(pair)?.slice(1) ?? []);
  if (entries.some((entry) => entry.length === 0))
    throw new UsageError("--key takes column=value", "Write --key id=1.");
  const key = Object.fromEntries(entries);
  if (Object.keys(key).length < pairs.length)
    throw new UsageError("a column of the key is given twice", "Erase one person at a time.");
  return key;
}

export default {
  group: "Run:",
  summary: "Remove a person from a source and all that is downstream",
  examples: [
    ["lakewright erase customer --key id=1 -t prod", "Show what would go and what stays, ask, then do it"],
    ["lakewright erase shop.Sales.Orders --key customer_id=1 --yes", "From one table of an export, without asking"],
  ],
  define: (command) =>
    command
      .argument("<entity>", "a format, a part, an export, or export.Schema.Table")
      .requiredOption(
        "--key <column=value>",
        "who; repeat it for a key of several columns",
        (pair: string, earlier: string[] = []) => [...earlier, pair],
      )
      .option("--yes", "do not ask")
      .action(async (entity: string, { key, yes }: { key: string[]; yes?: boolean }) => {
        const { json, on, load } = contextOf(command);
        const [project, { erase }, { confirm }, { erasurePlanText, erasureText }] = await Promise.all([
          load(),
          import("../../erase/erase.ts"),
          import("../confirm.ts"),
          import("../show-erasure.ts"),
        ]);
        const approve = async (plan: Erasure) => {
          say(erasurePlanText(yes ? { ...plan, remaining: [] } : plan));
          if (!yes) await confirm("Go ahead?");
        };
        const done = await erase(project, { ...on, entity, key: keyOf(key), approve, signal: interruption() });
        return json ? printJson(done) : print(erasureText(done));
      }),
} satisfies CommandSpec;
