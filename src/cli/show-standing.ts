/** How the warehouse stands, as text. */
import type { RunResult } from "../contract/results.ts";
import { targetFlag } from "../project/default-target.ts";
import type { Concern, EntityStanding, Standing } from "../run/standing/rule.ts";
import { STATES, type State, worstFirst } from "../run/standing/states.ts";
import { firstFew } from "../wording.ts";
import { colors, printable } from "./output.ts";

const CONCERNS_SHOWN = 10;
const NAMES_SHOWN = 5;

const EXPLAINED: State[] = ["failing", "stale", "rolled_back", "late", "rejected", "warned"];
const ONLY_NAMED: State[] = ["held_back", "behind", "not_run"];
const COLORS: Partial<Record<State, (text: string) => string>> = {
  ...{ failing: colors.red, stale: colors.red, ok: colors.green },
  ...{ running: colors.cyan, waiting: colors.dim, not_run: colors.dim },
};

const painted = (state: State, text: string) => (COLORS[state] ?? colors.yellow)(text);
const minute = (iso: string) => `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;

function concernLines(one: EntityStanding, { state, why, since, run }: Concern, shown: RunResult) {
  const { name, holds_back, concerns } = one;
  const others = concerns.filter((each) => each.state === state).length - 1;
  const words = painted(state, STATES[state].replace(/^with /, ""));
  const isAbove = run === shown.run && state !== "stale" && state !== "late";
  return [
    `  ${printable(name)}: ${words}${since ? ` ${state === "warned" || state === "rolled_back" ? "on" : "since"} ${minute(since)}` : ""}`,
    ...(isAbove ? [] : [`    ${printable(why.split("\n", 1)[0] ?? "")}`]),
    ...(!isAbove && others > 0 ? [`    And ${others} more.`] : []),
    ...(state === "failing" && holds_back.length > 0
      ? [`    It holds back ${firstFew(holds_back, NAMES_SHOWN)}.`]
      : []),
  ];
}

/** To follow the text of the run `shown`, whose own errors and warnings it does not repeat. */
export function standingLines({ target, tally, entities, others, last_run }: Standing, shown: RunResult): string[] {
  const counts = (Object.entries(tally) as [State, number][]).map(([state, count]) =>
    painted(state, `${count} ${STATES[state]}`),
  );
  const concerns = [...entities, ...others]
    .flatMap((one) =>
      EXPLAINED.flatMap((state) => one.concerns.find((each) => each.state === state) ?? []).map((concern) => ({
        one,
        ...concern,
      })),
    )
    .filter(({ state, run }) => run !== shown.run || (state !== "warned" && state !== "rejected"))
    .sort(worstFirst);
  const held = new Set(entities.flatMap(({ holds_back }) => holds_back));
  const named = ONLY_NAMED.flatMap((state) => {
    const names = entities.flatMap((one) => (one.state === state && !held.has(one.name) ? one.name : []));
    return names.length > 0 ? `  ${painted(state, STATES[state])}: ${firstFew(names, NAMES_SHOWN)}` : [];
  });
  const unshown = concerns.length - CONCERNS_SHOWN;
  const hasFailed = last_run && last_run.run !== shown.run && last_run.status !== "succeeded" && last_run.error;
  return [
    `The warehouse on ${target}: ${counts.join(", ") || "no entities"}`,
    ...(hasFailed ? [`  The last run of the graph, ${last_run.run}: ${printable(hasFailed)}`] : []),
    ...concerns.slice(0, CONCERNS_SHOWN).flatMap((concern) => concernLines(concern.one, concern, shown)),
    ...(unshown > 0 ? [`  and ${unshown} more, which \`lakewright report${targetFlag(target)}\` shows`] : []),
    ...named,
  ];
}
