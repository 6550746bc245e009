import type { CommitLine } from "../../git/repository.ts";
import type { PromoteOptions, Promotion } from "../../run/promote.ts";
import { type CommandSpec, contextOf, interruption } from "../command.ts";
import { deployOptions, deployText } from "../deploy-options.ts";
import { print, printable, printJson, say } from "../output.ts";
import { planText } from "../show-plan.ts";

function promotionText({ from, to, commit, run, commits, dropped, warnings, plan }: Promotion): string {
  const list = (title: string, lines: CommitLine[]) =>
    lines.length > 0 ? [title, ...lines.map((it) => `  ${it.commit.slice(0, 7)} ${it.subject} (${it.author})`)] : [];
  const lines = [
    `Promoting ${commit.slice(0, 7)} from ${from}, where run ${run} succeeded.`,
    ...list(`${to} gains:`, commits),
    ...list(`${to} loses:`, dropped),
    ...warnings.map((warning) => `warning: ${warning}`),
  ];
  return `${printable(lines.join("\n"))}\n\n${planText(plan)}`;
}

export default {
  group: "Release:",
  summary: "Deploy to one target the commit that has run on another",
  examples: [
    ["lakewright promote --from dev --to prod", "Show the commits and the plan, ask, deploy and tag"],
    ["lakewright promote --from dev --to prod --expect 9fceb02 --yes", "In a pipeline: only that commit, unasked"],
  ],
  define: (command) =>
    deployOptions(
      command
        .requiredOption("--from <target>", "where the commit is live, and a run of it has succeeded")
        .requiredOption("--to <target>", "where to deploy it")
        .option("--expect <commit>", "refuse unless this is that commit")
        .option("--yes", "do not ask"),
    ).action(async ({ yes, ...flags }: PromoteOptions & { yes?: boolean }) => {
      const { json, load } = contextOf(command);
      const [project, { promote }] = await Promise.all([load(), import("../../run/promote.ts")]);
      const approve = async (promotion: Promotion) => {
        say(promotionText(promotion));
        if (!yes) await (await import("../confirm.ts")).confirm(`Deploy it to ${promotion.to}?`);
      };
      const result = await promote(project, { ...flags, say, approve, signal: interruption() });
      if (json) printJson(result);
      else print(`${deployText(result.plan)}\nTagged ${result.tag}; \`git push origin --tags\` shares the tag.`);
    }),
} satisfies CommandSpec;
