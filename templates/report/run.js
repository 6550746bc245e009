// The page of one run, and the list of all.
import { card, el, someOf, table, terms } from "./dom.js";
import { chips, linkTo, sign, statusOfRun, timeOfRun, wordsOf } from "./marks.js";
import { data, runs, skippedBy } from "./model.js";
import { rejectedFiles } from "./rejected.js";
import { labelled, message, notice } from "./standing.js";
import { timeline } from "./timeline.js";
import { ago, duration, moment, number } from "./wording.js";

const TOLD_STATUSES = ["failed", "rejected", "warned"];

const variablesOf = ({ vars = {} }) => Object.entries(vars).map(([name, value]) => `${name}=${value}`);

export function manner(run) {
  const flags = [run.action !== "run" && run.action, run.full_refresh && "full refresh", run.requeue && "requeue"];
  return [...flags.filter(Boolean), ...variablesOf(run)].join(", ");
}

function stepTally({ steps }) {
  const counts = Map.groupBy(steps, ({ status }) =>
    status === "rejected" || status === "warned" ? "succeeded" : status,
  );
  const order = ["failed", "skipped", "running", "waiting", "succeeded", "unchanged"];
  return order
    .flatMap((status) => (counts.has(status) ? `${number(counts.get(status).length)} ${status}` : []))
    .join(", ");
}

export function skippedChips(step) {
  const skipped = skippedBy(step).map(({ name, entity }) => ({ name: entity, label: name, state: "skipped" }));
  return labelled("Skipped", chips(skipped, 5));
}

function stepNotice(step) {
  const { name, entity, status, error, warnings = [], files = [] } = step;
  const rejected = files.filter(([, , , isRejected]) => isRejected).length;
  const words =
    status === "rejected" ? `rejected ${rejected === 1 ? "a file" : `${number(rejected)} files`}` : wordsOf(status);
  const heading = [linkTo(entity, ".subject", {}, name), " ", el("b.toned", {}, words)];
  return notice(status, heading, error && message(error), warnings.map(message), skippedChips(step));
}

/** What the run itself says, apart from its steps. */
export function runRemarks({ error, notes }) {
  const warnings = notes.filter((note) => note.startsWith("Warning"));
  return [
    error && notice("failed", error),
    warnings.map((note) => notice("warned", note.replace(/^Warning: /, ""))),
    notes.filter((note) => !warnings.includes(note)).map((note) => el("p.quiet", {}, note)),
  ];
}

export function runView(run) {
  const told = TOLD_STATUSES.flatMap((status) => run.steps.filter((step) => step.status === status));
  const facts = terms([
    ["Started", `${moment(run.started_at)}, ${ago(run.started_at)}${run.started_by ? `, by ${run.started_by}` : ""}`],
    [run.status === "running" ? "So far" : "Took", duration(run.seconds)],
    ["Steps", stepTally(run)],
    ["Manner", manner({ ...run, vars: {} })],
    ["Variables", variablesOf(run).join(", ")],
    ["Commit", run.commit],
  ]);
  const rejected = data.rejected.filter((file) => runs[file.run] === run);
  return {
    title: `Run ${run.run}`,
    about: [sign(statusOfRun(run)), " ", run.outcome],
    content: [
      el("section", {}, facts, runRemarks(run)),
      told.length > 0 && card("Errors and warnings", null, someOf("div", told, stepNotice, 10)),
      timeline(run, "Timeline"),
      rejectedFiles(rejected, "in this run"),
    ],
  };
}

export function runList() {
  const cells = (run) => [
    [sign(statusOfRun(run)), " ", timeOfRun(run)],
    [run.outcome, manner(run) && el("span.quiet", {}, ` (${manner(run)})`)],
    stepTally(run),
    duration(run.seconds),
  ];
  return runs.length > 0 && card("Runs", null, table(["Started", "Outcome", "Steps:", "#Duration"], runs, cells, 10));
}
