// The first page: how the warehouse stands, and then how the last run went.
import { card, el, someOf } from "./dom.js";
import { wholeLineage } from "./lineage.js";
import { chips, linkTo, linkToRun, sign, statusOfRun, timeOfRun, toneOf } from "./marks.js";
import { data, entities, graphRuns, gravestFirst, isHook, isIn, runs, STATES, textOf, worstFirst } from "./model.js";
import { rejectedFiles } from "./rejected.js";
import { manner, runList, runRemarks } from "./run.js";
import { concernNotice, notice, statesOf } from "./standing.js";
import { timeline } from "./timeline.js";
import { ago, duration, number, plural } from "./wording.js";

const EXPLAINED = ["failing", "stale", "held_back", "rolled_back", "late", "rejected", "warned", "unusual"];
const ONLY_NAMED = ["behind", "not_run"];
const NOTICES_AT_FIRST = 6;
const GAPS_FOR_A_RHYTHM = 5;
const HOUR_MS = 3_600_000;

const everything = [...entities, ...data.others].sort(gravestFirst);
const [latest] = graphRuns;

/** Whether the report was made after a wait that is twice the longest between these runs, as when a schedule has stopped. */
function isOverdue() {
  const times = [data.madeAt, ...graphRuns.map(({ started_at }) => started_at)].map(Date.parse);
  const [wait, ...earlier] = times.slice(1).map((time, index) => times[index] - time);
  return !data.isPast && earlier.length >= GAPS_FOR_A_RHYTHM && wait > Math.max(HOUR_MS, 2 * Math.max(...earlier));
}

/** The worst that can be said, and its state. */
function verdict() {
  const state = everything[0]?.state ?? "ok";
  if (!latest) return ["not_run", "There has been no run on this target"];
  const hasFailed = statusOfRun(latest) === "failed";
  if (hasFailed && toneOf(state) !== "bad")
    return ["failed", `The last run ${latest.status === "failed" ? "" : "was "}${latest.status}`];
  if (latest.status === "running" && !EXPLAINED.includes(state)) return ["running", "A run is going on"];
  if (latest.status !== "running" && isOverdue() && toneOf(state) !== "bad")
    return ["late", "There has been no run for much longer than usual"];
  if (state === "ok")
    return statusOfRun(latest) === "warned"
      ? ["warned", "The last run gave warnings"]
      : [state, "Everything is up to date"];
  const affected = everything.filter((one) => isIn(one, state));
  const isOne = affected.length === 1;
  const noun = affected.some((one) => data.others.includes(one)) ? "steps" : "entities";
  const subject = isOne ? affected[0].name : `${number(affected.length)} ${noun}`;
  const has = { rejected: "rejected files", warned: "warnings", not_run: "never run" }[state];
  const [verb, rest] = has ? [isOne ? "has" : "have", has] : [isOne ? "is" : "are", STATES[state]];
  return [state, `${subject} ${verb} ${rest}`];
}

function lastRunLine() {
  const ran = new Set(latest.steps.flatMap((step) => (isHook(step) ? [] : step.entity)));
  const taken = entities.filter(({ name }) => ran.has(name)).length;
  const isGoing = latest.status === "running";
  return [
    isGoing ? "The run of " : "The last run, of ",
    timeOfRun(latest),
    isGoing ? ` has been going for ${duration(latest.seconds)}` : ` (${ago(latest.started_at)}): ${latest.outcome}`,
    manner(latest) && ` (${manner(latest)})`,
    taken < entities.length
      ? `. It ${isGoing ? "covers" : "covered"} ${number(taken)} of the ${plural(entities.length, "entity", "entities")}.`
      : ".",
  ];
}

/** What a failure holds back is told with that failure. */
function attention() {
  const held = new Set(entities.flatMap(({ holdsBack }) => holdsBack.map(textOf)));
  const explained = everything
    .flatMap((node) => statesOf(node).map((state) => ({ node, state })))
    .filter(({ node, state }) => EXPLAINED.includes(state) && !(state === "held_back" && held.has(node.name)))
    .sort(worstFirst);
  const one = ({ node, state }) => concernNotice(node, state, linkTo(node.name, ".subject", {}, node.name), 2);
  const named = ONLY_NAMED.flatMap((state) => {
    const list = chips(entities.filter((node) => node.state === state));
    return list && latest ? notice(state, el("b.toned", {}, STATES[state]), list) : [];
  });
  // Such work makes nothing good, so its failure is told until it has been done again.
  const undone = runs
    .filter((run) => run.action !== "run" && run === runs.find(({ action }) => action === run.action))
    .filter((run) => statusOfRun(run) === "failed")
    .map((run) =>
      notice("failed", [linkToRun(run.run, `The last ${run.action}`), ` ${run.status}, ${ago(run.started_at)}.`]),
    );
  const content = [someOf("div", explained, one, NOTICES_AT_FIRST), undone, named];
  return explained.length + undone.length + named.length > 0 && card("Needs attention", null, content);
}

/** A stale source is among the entities' concerns, so the run's own word of it is left out. */
function ownRemarks({ error, notes, lateness = [] }) {
  const isNew = (text) => !lateness.some((told) => text.endsWith(told));
  return runRemarks({ error: error?.split("\n").filter(isNew).join("\n"), notes: notes.filter(isNew) });
}

export function overview() {
  const [state, words] = verdict();
  const span = graphRuns.length > 1 ? `in these ${graphRuns.length} runs` : "in this run";
  return {
    tone: toneOf(state),
    title: [sign(state), " ", words],
    about: latest && lastRunLine(),
    content: [
      latest && el("div.remarks", {}, ownRemarks(latest)),
      attention(),
      wholeLineage(),
      latest && timeline(latest, "Timeline of the last run"),
      runList(),
      rejectedFiles(data.rejected, span),
    ],
  };
}
