// What is wrong with an entity: since when, why, and what it holds back.
import { el } from "./dom.js";
import { chips, linkToRun, nodesNamed, sign, toneOf, wordsOf } from "./marks.js";
import { runsById, textOf } from "./model.js";
import { ago, moment } from "./wording.js";

const LONG_ERROR = 300;
const OF_ONE_RUN = ["rolled_back", "warned", "unusual"];

/** Only the start of a long text shows at first. */
export function message(text) {
  const start = text.split("\n", 1)[0].slice(0, LONG_ERROR);
  if (start === text) return el("p.message", {}, text);
  const summary = el("summary", {}, start.length === LONG_ERROR ? `${start.replace(/ \S*$/, "")} …` : start);
  return el("details.message", {}, summary, el("pre", {}, text));
}

export const notice = (state, heading, ...content) =>
  el(`div.notice.${toneOf(state)}`, {}, sign(state), el("div", {}, el("p", {}, heading), content));

export const labelled = (label, content) => content && el("p.labelled", {}, el("span.quiet", {}, label), content);

/** One notice for the concerns of a state. `subject` names the entity, where the page does not. */
export function concernNotice(node, state, subject, most = Number.POSITIVE_INFINITY) {
  const concerns = node.concerns.filter((one) => one.state === state);
  const { since, run } = concerns.toSorted((a, b) => `${a.since}`.localeCompare(b.since))[0];
  const word = OF_ONE_RUN.includes(state) ? "on" : "since";
  const time = since && [` ${word} `, el("time", {}, moment(since)), `, ${ago(since)}`];
  const link = runsById.has(run) && [" · ", linkToRun(run, "see the run")];
  const held = state === "failing" && chips(nodesNamed((node.holdsBack ?? []).map(textOf)), 5);
  return notice(
    state,
    [subject && [subject, " "], el("b.toned", {}, wordsOf(state)), el("span.quiet.when", {}, time, link)],
    concerns.slice(0, most).map(({ why }) => message(why)),
    concerns.length > most && el("p.quiet", {}, `And ${concerns.length - most} more.`),
    labelled("Holds back", held),
  );
}

export const statesOf = ({ concerns }) => [...new Set(concerns.map(({ state }) => state))];
