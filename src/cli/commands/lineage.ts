import { type CommandSpec, contextOf } from "../command.ts";
import { print, printJson } from "../output.ts";

export default {
  group: "Look:",
  summary: "Show where a column comes from, and all that uses it",
  examples: [
    ["lakewright lineage dim_customer.city", "Follow one column both ways, with no data"],
    ["lakewright lineage customer", "List an entity's columns, each with its origin and uses"],
    ["lakewright lineage --json", "Print the graph of all the project's columns"],
  ],
  define: (command) =>
    command
      .argument("[entity.column]", "an entity or a schema.table, and then perhaps one of its columns")
      .option("--refresh", "analyse the project again, though nothing seems to have changed")
      .action(async (subject: string | undefined, { refresh }: { refresh?: boolean }) => {
        const { json, load, on } = contextOf(command);
        const [project, options] = [await load(), { ...on, refresh }];
        const { graphText, lineageText } = await import("../show-lineage.ts");
        if (subject === undefined) {
          const graph = await (await import("../../verify/lineage/column-graph.ts")).columnGraph(project, options);
          return json ? printJson(graph) : print(graphText(graph));
        }
        const result = await (await import("../../verify/lineage/lineage.ts")).lineage(project, subject, options);
        return json ? printJson(result) : print(lineageText(result));
      }),
} satisfies CommandSpec;
