/** The part of a plan that concerns stored tables, as lines of text and as blocks of Markdown. */
import type { ChangeEffect } from "../contract/changes.ts";
import type { Affected, ColumnImpact } from "../verify/table-plan/column-impact.ts";
import type { TablePlan } from "../verify/table-plan/plan-tables.ts";
import { firstFew } from "../wording.ts";
import { colors, printable } from "./output.ts";
import { howText } from "./show-lineage.ts";

const EFFECTS: Record<ChangeEffect, { sign: string; color: (text: string) => string }> = {
  adds: { sign: "+", color: colors.green },
  rewrites: { sign: "~", color: colors.yellow },
  warns: { sign: "?", color: colors.yellow },
  fails: { sign: "!", color: colors.red },
};

const MAX_MARKDOWN_FINDINGS = 40;
const MAX_NAMES_SHOWN = 20;

export function tableLines({ tables = [], unchecked = [], columns = [] }: Partial<TablePlan>): string[] {
  const lines = tables.flatMap(({ entity, table, findings }) => [
    printable(`  ${table} (${entity})`),
    ...findings.map(({ effect, message }) => {
      const { sign, color } = EFFECTS[effect];
      return `    ${color(`${sign} ${effect}:`)} ${printable(message)}`;
    }),
  ]);
  return [
    ...(lines.length > 0 ? ["", "The next run, on stored tables:", ...lines] : []),
    ...(columns.length > 0
      ? ["", "Downstream of changed columns:", ...columns.flatMap(impactLines).map(printable)]
      : []),
    ...doubts(unchecked).map(printable),
  ];
}

/** `inline` makes users' text safe. What fails comes first, as the list may be cut short. */
export function tableBlocks(
  { tables = [], unchecked = [], columns = [] }: Partial<TablePlan>,
  inline: (text: string) => string,
): string[] {
  const findings = tables
    .flatMap(({ table, findings }) => findings.map((finding) => ({ table, ...finding })))
    .sort((a, b) => Number(b.effect === "fails") - Number(a.effect === "fails"));
  const rows = findings
    .slice(0, MAX_MARKDOWN_FINDINGS)
    .map(({ table, effect, message }) => `| ${inline(table)} | ${effect} | ${inline(message.replaceAll("`", ""))} |`);
  const impacts = columns.slice(0, MAX_MARKDOWN_FINDINGS).map((impact) => {
    const names = [...impact.downstream.map(affectedText), ...impact.unknown.map(({ table }) => `${table} (unknown)`)];
    return `| ${inline(changeText(impact))} | ${inline(firstFew(names, MAX_NAMES_SHOWN))} |`;
  });
  return [
    ...(rows.length > 0 ? [["| Stored table | The next run | |", "|---|---|---|", ...rows].join("\n")] : []),
    ...(findings.length > rows.length ? [`And ${findings.length - rows.length} more.`] : []),
    ...(impacts.length > 0 ? [["| Changed column | Downstream |", "|---|---|", ...impacts].join("\n")] : []),
    ...(columns.length > impacts.length ? [`And ${columns.length - impacts.length} more.`] : []),
    ...doubts(unchecked).slice(0, MAX_MARKDOWN_FINDINGS).map(inline),
  ];
}

function changeText({ table, column, change, was, becomes }: ColumnImpact): string {
  const words = {
    removed: "is removed",
    renamed: `is renamed to ${becomes}`,
    retyped: `goes from ${was} to ${becomes}`,
  };
  return `${table}.${column} ${words[change]}`;
}

function affectedText({ name, how, change, becomes }: Affected): string {
  const own =
    change && { removed: "removed too", renamed: `renamed to ${becomes}`, retyped: `becomes ${becomes}` }[change];
  return `${name} (${howText(how)}${own ? `; ${own}` : ""})`;
}

const impactLines = (impact: ColumnImpact): string[] => [
  `  ${changeText(impact)}`,
  ...impact.downstream.map((affected) => `    ${affectedText(affected)}`),
  ...impact.unknown.map(({ table, reason }) => `    ${table} (unknown: ${reason})`),
];

function doubts(unchecked: TablePlan["unchecked"]): string[] {
  return [...new Set(unchecked.map(({ reason }) => reason))].map((reason) => {
    const names = unchecked.flatMap((each) => (each.reason === reason ? each.name : []));
    return `Columns not compared for ${firstFew(names, MAX_NAMES_SHOWN)}: ${reason}.`;
  });
}
