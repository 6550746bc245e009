/** The states that an entity can be in. */

/** Worst first, each with its words. */
export const STATES = {
  failing: "failing",
  stale: "stale",
  held_back: "held back",
  rolled_back: "rolled back",
  late: "late",
  rejected: "with rejected files",
  warned: "with warnings",
  behind: "out of date",
  not_run: "not run",
  running: "running",
  waiting: "waiting",
  ok: "up to date",
} as const;

export type State = keyof typeof STATES;

const ORDER = Object.keys(STATES);

export const worstFirst = (a: { state: State }, b: { state: State }): number =>
  ORDER.indexOf(a.state) - ORDER.indexOf(b.state);
