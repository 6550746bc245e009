/** A plan as text for a terminal, and as Markdown for a pull request. */
import type { Change, Plan } from "../deploy/plan.ts";
import type { TablePlan } from "../verify/table-plan/plan-tables.ts";
import { inline, MAX_MARKDOWN_ROWS, withDetails } from "./markdown.ts";
import { colors, printable } from "./output.ts";
import { tableBlocks, tableLines } from "./show-table-plan.ts";

/** A target that runs the checkout as it is has only the tables' part. */
export type LocalPlan = Pick<Plan, "target" | "differs"> & TablePlan;
export type WholePlan = (Plan & Partial<TablePlan>) | LocalPlan;

const ACTIONS: Record<Change["action"], { sign: string; label: string; color: (text: string) => string }> = {
  create: { sign: "+", label: "create", color: colors.green },
  update: { sign: "~", label: "update", color: colors.yellow },
  edited: { sign: "!", label: "edited in the workspace", color: colors.red },
  foreign: { sign: "!", label: "not ours", color: colors.red },
  remove: { sign: "-", label: "no longer defined", color: colors.red },
};

/** The steps notebooks repeat the entities' code, so their diff is worth showing only for a hand edit. */
const shownDiff = ({ action, name, diff }: Change) =>
  action === "update" && /^lakewright\/steps(_\d+)?$/.test(name) ? null : diff;

function summary({ changes, unchanged, differs }: Plan): string {
  const counts = Object.entries(ACTIONS).flatMap(([action, { label }]) => {
    const count = changes.filter((change) => change.action === action).length;
    return count > 0 ? [`${count} ${/^(create|update)$/.test(label) ? "to " : ""}${label}`] : [];
  });
  return `${differs ? "" : "Nothing differs: "}${[...counts, `${unchanged} unchanged`].join(", ")}.`;
}

function standing({ live, commit, against }: Plan): string {
  const next = commit ? ` This plan is of ${commit}.` : "";
  if (against) return `Compared with ${against} in git, and not with the workspace: drift is unchecked.${next}`;
  if (!live) return `Nothing is deployed yet.${next}`;
  if (!live.complete) return `The last deploy did not finish, so no run starts.${next}`;
  return `Deployed ${live.commit ? `from ${live.commit} ` : ""}at ${live.at.replace(/\.\d+/, "")}.${next}`;
}

const localStanding = ({ differs, unchecked }: LocalPlan): string =>
  `It runs the checkout as it is.${differs || unchecked.length > 0 ? "" : " No stored table needs a change."}`;

function advice({ changes }: Plan): string[] {
  const has = (action: Change["action"]) => changes.some((change) => change.action === action);
  return [
    ...(has("edited") ? ["Edits made in the workspace stop a deploy; `--force` discards them."] : []),
    ...(has("foreign") ? ["An item that is not ours stops a deploy, and is never overwritten."] : []),
    ...(has("remove") ? ["What is no longer defined stays, with its triggers, unless `--prune` is given."] : []),
  ];
}

export function planText(plan: WholePlan): string {
  if (!("changes" in plan))
    return [printable(`Plan for ${plan.target}. ${localStanding(plan)}`), ...tableLines(plan)].join("\n");
  const lines = plan.changes.flatMap((change) => {
    const { sign, label, color } = ACTIONS[change.action];
    const diff = printable(shownDiff(change) ?? "")
      .split("\n")
      .filter(Boolean)
      .map((line) => `    ${(line[0] === "+" ? colors.green : line[0] === "-" ? colors.red : colors.dim)(line)}`);
    const title = `${change.kind} ${change.name}${change.note ? ` (${change.note})` : ""}`;
    return [`${color(`${sign} ${label}:`)} ${printable(title)}`, ...diff];
  });
  const body = lines.length > 0 ? ["", ...lines, ""] : [];
  const heading = printable(`Plan for ${plan.target}. ${standing(plan)}`);
  const warnings = plan.warnings.map((text) => `${colors.yellow("Warning:")} ${printable(text)}`);
  return [heading, ...body, summary(plan), ...advice(plan), ...warnings, ...tableLines(plan)].join("\n");
}

export function planMarkdown(plan: WholePlan): string {
  if (!("changes" in plan))
    return [`### Plan for ${inline(plan.target)}`, localStanding(plan), ...tableBlocks(plan, inline)].join("\n\n");
  const rows = plan.changes
    .slice(0, MAX_MARKDOWN_ROWS)
    .map(
      ({ action, kind, name, note }) =>
        `| ${ACTIONS[action].label} | ${kind} | ${inline(name)} | ${inline(note ?? "")} |`,
    );
  const blocks = [`### Plan for ${inline(plan.target)}`, `${inline(standing(plan))} **${summary(plan)}**`];
  if (rows.length > 0) blocks.push(["| Change | Kind | Name | Note |", "|---|---|---|---|", ...rows].join("\n"));
  blocks.push(...advice(plan), ...plan.warnings.map((text) => `**Warning:** ${inline(text)}`));
  blocks.push(...tableBlocks(plan, inline));
  const details = plan.changes.map((change) => ({ title: change.name, text: shownDiff(change) }));
  const ifCut = "This plan is cut short; `lakewright plan` prints all of it.";
  return withDetails(blocks, details, plan.changes.length > rows.length, ifCut);
}
