import { messageOf } from "../../errors.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import type { Project } from "../../project/load-project.ts";
import type { TablePlanOptions } from "../../verify/table-plan/plan-tables.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { print, printJson } from "../output.ts";
import { planMarkdown, planText, type WholePlan } from "../show-plan.ts";

/** 1, 2 and 3 have their meanings, and CI must be able to tell a difference from a failure. */
const DIFFERS = 4;

interface Flags {
  ref?: string;
  against?: string;
  deep?: boolean;
  markdown?: boolean;
  exitCode?: boolean;
}

export default {
  group: "Release:",
  summary: "Show what a deploy would change, and what stored tables need",
  examples: [
    ["lakewright plan", "Say what the next run does to the local tables' columns"],
    ["lakewright plan -t dev", "Compare the checkout with the dev workspace"],
    ["lakewright plan -t prod --markdown", "Write the plan for a pull request"],
    ["lakewright plan -t prod --against origin/main", "Compare with a branch, without signing in"],
    ["lakewright plan -t prod --exit-code", `Exit with ${DIFFERS} if anything differs`],
  ],
  define: (command) =>
    command
      .option("--ref <commit>", "plan this commit, branch or tag instead of the working tree")
      .option("--against <commit>", "compare with this commit, branch or tag instead of the workspace")
      .option("--deep", "install Spark if need be, to analyse the columns of changed stages")
      .option("--no-deep", "do not analyse them, even where Spark is installed")
      .option("--markdown", "print the plan as Markdown")
      .option("--exit-code", `exit with ${DIFFERS} if anything differs`)
      .action(async ({ markdown, exitCode, ...compared }: Flags) => {
        const { json, load, on } = contextOf(command);
        const result = await wholePlan(await load(), { ...on, ...compared });
        if (json) printJson(result);
        else print(markdown ? planMarkdown(result) : planText(result));
        if (exitCode && result.differs) process.exitCode = DIFFERS;
      }),
} satisfies CommandSpec;

async function wholePlan(project: Project, options: TablePlanOptions & { target: string }): Promise<WholePlan> {
  const { planTables } = await import("../../verify/table-plan/plan-tables.ts");
  const { platformOf } = await import("../../platforms/index.ts");
  const { targetAsWritten } = await import("../../project/resolve-target.ts");
  const { target, against, ref } = options;
  const isOnlyAtRef = ref !== undefined && target !== DEFAULT_TARGET && !(target in project.config.targets);
  if (!isOnlyAtRef && !platformOf(targetAsWritten(project, target)).deploys) {
    const tables = await planTables(project, options);
    return { target, differs: tables.tables.length > 0 || tables.columns !== undefined, ...tables };
  }
  const items =
    against === undefined
      ? await (await import("../../deploy/plan.ts")).plan(project, options)
      : await (await import("../../deploy/plan-against.ts")).planAgainst(project, against, options);
  try {
    return { ...items, ...(await planTables(project, options)) };
  } catch (error) {
    const warning = `The stored tables were not compared: ${messageOf(error)}`;
    return { ...items, tables: [], unchecked: [], warnings: [...items.warnings, warning] };
  }
}
