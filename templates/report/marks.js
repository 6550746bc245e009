// How a state, an entity and a run are shown and linked anywhere on the page.
import { el, inPortions, walkable } from "./dom.js";
import { nodes, runsById, STATES, worstFirst } from "./model.js";
import { moment } from "./wording.js";

/** Of entities' states, and of steps' and runs' statuses. Each has a sign, so that colour is never the only cue. */
const MARKS = {
  failing: ["✕", "bad"],
  failed: ["✕", "bad"],
  stale: ["◷", "bad"],
  held_back: ["–", "held"],
  skipped: ["–", "held"],
  rolled_back: ["↺", "warn"],
  late: ["◷", "warn"],
  rejected: ["!", "warn"],
  warned: ["!", "warn"],
  unusual: ["?", "warn"],
  behind: ["‹", "held"],
  not_run: ["○", "idle"],
  running: ["▸", "busy"],
  waiting: ["…", "busy"],
  ok: ["✓", "good"],
  succeeded: ["✓", "good"],
  unchanged: ["=", "idle"],
  "not selected": ["○", "idle"],
};

export const toneOf = (state) => MARKS[state]?.[1] ?? "origin";
export const wordsOf = (state) => (STATES[state] ?? state).replace(/^with /, "");
export const symbolOf = (state) => MARKS[state][0];

export const sign = (state) =>
  state in MARKS && el(`span.sign.${toneOf(state)}`, { role: "img", "aria-label": wordsOf(state) }, symbolOf(state));

export function statusOfRun({ status, outcome }) {
  if (status === "succeeded") return outcome === status ? status : "warned";
  return status === "running" ? status : "failed";
}

export const addressOf = (...names) => `#/${names.map(encodeURIComponent).join("/")}`;

/** A past run may name an entity that is no longer defined; that one links nowhere. */
export function linkTo(name, selector, attributes, ...children) {
  if (!nodes.has(name)) return el(`span${selector}`, attributes, children);
  return el(`a${selector}`, { href: addressOf(name), ...attributes }, children);
}

/** A run that is older than the report's history links nowhere. */
export function linkToRun(id, ...children) {
  return runsById.has(id) ? el("a", { href: `#run/${id}` }, children) : el("span", { title: id }, children);
}

export const timeOfRun = ({ run, started_at }) => linkToRun(run, el("time", {}, moment(started_at)));

/** A row of links. Each item has the `name` to link to, a `label` and a `state`. */
export function chips(items, first = 8) {
  if (items.length === 0) return undefined;
  const list = walkable(el("span.chips"));
  const chip = ({ name, label, state }) => linkTo(name, ".chip", {}, sign(state), el("span", {}, label));
  return el("span.chipped", {}, list, inPortions(list, items, chip, first));
}

export const nodesNamed = (names) => names.map((name) => nodes.get(name));
export const worstOf = (names) => nodesNamed(names).sort(worstFirst);
