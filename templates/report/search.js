// The list of entities, narrowed by the search box and by the buttons of the tally.
import { byId, el, fill, walkable } from "./dom.js";
import { linkTo, sign, statusOfRun } from "./marks.js";
import { data, entities, isIn, KINDS, nodes, runs, STATES, worstFirst } from "./model.js";
import { moment, number, plural } from "./wording.js";

/** Every text among `values`, however deep. */
function textsIn(values, found = new Set()) {
  for (const value of values) {
    if (typeof value === "string") found.add(value);
    else if (value && typeof value === "object") textsIn(Object.values(value), found);
  }
  return found;
}

/** All that an entity's page shows, but for the names of other entities. */
function entityWords(node) {
  const { name, kind, description, tags, sql, tables, checks, settings, concerns, needs, steps } = node;
  const states = [node, ...concerns].map(({ state }) => STATES[state]);
  const origins = needs.map((need) => nodes.get(need)).flatMap(({ state, label }) => (state === "origin" ? label : []));
  const told = steps.map(({ name, error, warnings, notes, files }) => [name, error, warnings, notes, files]);
  const problems = data.rejected.flatMap(({ entity, problems }) => (entity === name ? problems : []));
  const defined = [name, kind, description, tags, sql, tables, checks, settings.filter(([, value]) => value), origins];
  return [defined, states, concerns.map(({ why }) => why), steps[0]?.status, told, problems];
}

const entry = (name, link, words) => ({ name: name.toLowerCase(), link, words });
const entryParts = (state, name, kind) => [sign(state), el("span", {}, name), el("small", {}, kind)];

const entries = entities
  .toSorted((a, b) => worstFirst(a, b) || KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind))
  .map((node) => {
    const link = linkTo(node.name, ".entry", {}, entryParts(node.state, node.name, node.kind));
    return { node, ...entry(node.name, link, () => entityWords(node)) };
  });
const otherEntries = data.others.map((node) => {
  const link = el("a.entry", { href: `#run/${node.concerns[0].run}` }, entryParts(node.state, node.name, "step"));
  return { node, ...entry(node.name, link, () => [node]) };
});
const runEntries = runs.map((run) => {
  const parts = entryParts(statusOfRun(run), moment(run.started_at), run.action);
  const words = () => [run.run, run.commit, run.started_by, run.error, Object.entries(run.vars ?? {})];
  return entry(run.run, el("a.entry", { href: `#run/${run.run}` }, parts), words);
});

function searchable(one) {
  one.text ??= [...textsIn(one.words())].join("\n").toLowerCase();
  return one.text;
}

/** Those that have the phrase, or else all of its words. That of exactly this name comes first. */
export function matches(phrase, among = [...entries, ...otherEntries, ...runEntries]) {
  const query = phrase.trim().toLowerCase();
  const distance = ({ name }) => (name === query ? 0 : name.includes(query) ? 1 : 2);
  const having = (words) => among.filter((one) => words.every((word) => searchable(one).includes(word)));
  const whole = having([query]);
  return (whole.length > 0 ? whole : having(query.split(/\s+/))).sort((a, b) => distance(a) - distance(b));
}

function listEntries() {
  const query = byId("search").value.trim();
  const only = document.querySelector("#tally [aria-pressed=true]")?.value;
  const among = only ? [...otherEntries, ...entries].filter(({ node }) => isIn(node, only)) : undefined;
  const found = query ? matches(query, among) : (among ?? entries);
  const counted = query ? plural(found.length, "match", "matches") : `${number(found.length)} ${STATES[only]}`;
  fill(byId("found"), query || only ? counted : plural(entries.length, "entity", "entities"));
  walkable(fill(byId("list"), ...found.map(({ link }) => link)));
}

/** A phone shows the list only while it is asked for. */
export const isListOpen = () => byId("all").ariaExpanded === "true";

export function openList(isOpen) {
  byId("all").ariaExpanded = isOpen;
}

function tallyButtons() {
  const unusual = entities.filter((node) => isIn(node, "unusual")).length;
  const tally = { ...data.tally, unusual, ok: entities.filter(({ state }) => state === "ok").length };
  const buttons = Object.entries(STATES).flatMap(([value, words]) =>
    tally[value] ? el("button", { value, "aria-pressed": false }, sign(value), `${number(tally[value])} ${words}`) : [],
  );
  for (const button of buttons) {
    button.onclick = () => {
      const isPressed = button.ariaPressed !== "true";
      for (const other of buttons) other.ariaPressed = other === button && isPressed;
      byId("search").value = "";
      openList(isPressed);
      listEntries();
    };
  }
  return buttons;
}

export function showSearch() {
  fill(byId("tally"), tallyButtons());
  const listAfresh = (isOpen) => {
    for (const button of byId("tally").children) button.ariaPressed = false;
    openList(isOpen);
    listEntries();
  };
  byId("search").oninput = ({ target }) => listAfresh(target.value !== "");
  byId("all").onclick = () => {
    byId("search").value = "";
    listAfresh(!isListOpen());
  };
  byId("search").onkeydown = (event) => {
    const first = byId("list").firstElementChild;
    if (event.key === "Enter") first?.click();
    else if (event.key === "ArrowDown") first?.focus();
    else return;
    event.preventDefault();
  };
  listEntries();
}

export function markInList(chosen) {
  for (const { node, link } of entries) link.ariaCurrent = node === chosen ? "true" : null;
}
