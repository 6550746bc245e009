// The data that src/report/page-data.ts wrote, unpacked.
import { byId } from "./dom.js";

export const data = JSON.parse(byId("data").textContent);
export const textOf = (index) => data.texts[index];

/** In the order that data passes through them. */
export const KINDS = ["format", "seed", "export", "table", "dimension", "fact"];

/** Worst first, each with its words. What is unusual is no fault, so only the report tells of it. */
export const STATES = Object.fromEntries(
  Object.entries(data.states).flatMap((entry) => (entry[0] === "behind" ? [["unusual", "unusual"], entry] : [entry])),
);
const RANKS = new Map([...Object.keys(STATES), "origin"].map((state, rank) => [state, rank]));
export const worstFirst = (a, b) => RANKS.get(a.state) - RANKS.get(b.state);

export const gravestFirst = (a, b) => worstFirst(a, b) || (b.holdsBack?.length ?? 0) - (a.holdsBack?.length ?? 0);

export const isIn = (node, state) => node.state === state || node.concerns.some((one) => one.state === state);

/** Entities and origins by name, each with those that it `feeds` and its `steps`, newest first. */
export const nodes = new Map(
  [...data.origins, ...data.entities].map((node) => [
    node.name,
    { label: node.name, state: "origin", concerns: [], needs: [], feeds: [], steps: [], ...node },
  ]),
);
for (const node of nodes.values()) {
  for (const name of node.needs) nodes.get(name).feeds.push(node.name);
  node.state = node.concerns.sort(worstFirst)[0]?.state ?? node.state;
}

export const entities = data.entities.map(({ name }) => nodes.get(name));

/** By `schema.table`. A fact that infers members lists their dimension's table too, but not first. */
export const tableOwners = new Map([
  ...entities.flatMap((node) => node.tables.map(({ name }) => [name, node])),
  ...entities.flatMap((node) => node.tables.slice(0, 1).map(({ name }) => [name, node])),
]);

/** An `after` hook is listed with its entity, though it runs at the end, or in a later run. */
export const isHook = ({ name }) => name.startsWith("after ");

function unpackStep(run, [nameAt, status, start, seconds, inserted, updated, deleted, details]) {
  const name = textOf(nameAt);
  const entity = run.action === "run" ? name.replace(/^after | \d+$|\..*/gs, "") : tableOwners.get(name)?.name;
  const step = { run, name, entity, status: textOf(status), start, seconds, inserted, updated, deleted };
  return details ? Object.assign(step, details, { error: textOf(details.error) }) : step;
}

export const { runs } = data;
export const runsById = new Map(runs.map((run) => [run.run, run]));
export const graphRuns = runs.filter(({ action }) => action === "run");

for (const run of runs) {
  run.steps = run.steps.map((step) => unpackStep(run, step));
  if (run.action !== "run") continue;
  for (const step of run.steps) nodes.get(step.entity)?.steps.push(step);
  for (const { entity, by, count } of run.inferred) {
    const steps = nodes.get(entity)?.steps ?? [];
    const unselected = { run, name: entity, status: "not selected", start: null, inserted: 0, updated: 0, deleted: 0 };
    const step = steps.find((one) => one.run === run && one.name === entity) ?? unselected;
    if (step === unselected) steps.push(step);
    if (step.status === "unchanged") step.status = "succeeded";
    step.inferred = (step.inferred ?? 0) + count;
    step.notes = [...(step.notes ?? []), `${by} inferred ${count === 1 ? "a member" : `${count} members`} into it.`];
  }
}

/** The steps that `step` kept from running. */
export function skippedBy(step) {
  step.run.waiters ??= Map.groupBy(
    step.run.steps.flatMap((waiter) => (waiter.needs ?? []).map((need) => ({ waiter, need: textOf(need) }))),
    ({ need }) => need,
  );
  const found = new Set([step]);
  for (const { name } of found) for (const { waiter } of step.run.waiters.get(name) ?? []) found.add(waiter);
  return [...found].slice(1);
}
