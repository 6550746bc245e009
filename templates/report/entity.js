// The page of one entity. What is wrong with it comes first.
import { columnsCard } from "./columns.js";
import { card, el, someOf, table, terms } from "./dom.js";
import { ownTables, pastRuns, sizeNow } from "./history.js";
import { neighbourhood } from "./lineage.js";
import { chips, sign, timeOfRun, toneOf, wordsOf, worstOf } from "./marks.js";
import { data, STATES } from "./model.js";
import { rejectedFiles } from "./rejected.js";
import { skippedChips } from "./run.js";
import { concernNotice, message, statesOf } from "./standing.js";
import { ago, changes, dotted, duration, moment, number } from "./wording.js";

const MOST_CONCERNS = 20;

const momentAgo = (iso) => iso && `${moment(iso)}, ${ago(iso)}`;

function standingCard(node) {
  const facts = terms([
    ["Last success", momentAgo(node.last_success)],
    ["Last new rows", node.last_rows_at === null ? "None yet" : momentAgo(node.last_rows_at)],
    ["Size", node.tables && sizeNow(ownTables(node))],
    ["Comes from", chips(worstOf(node.needs))],
    ["Leads to", chips(worstOf(node.feeds))],
  ]);
  const notices = statesOf(node).map((state) => concernNotice(node, state, null, MOST_CONCERNS));
  const description = node.description && el("p.description", {}, node.description);
  return el("section", { "aria-label": "Standing" }, notices, description, facts);
}

/** It leaves out the errors and warnings that stand at the top of the page. */
function lastRun({ name, steps, concerns }) {
  const own = steps.filter(({ run }) => run === steps[0].run);
  const isNew = (text) => text && !concerns.some(({ why }) => why.endsWith(text));
  const lines = (step) => {
    const time = step.start !== null && duration(step.seconds);
    const about = dotted(step.name !== name && step.name, wordsOf(step.status), time, changes(step));
    return el(
      "div.outcome-of-step",
      {},
      el("p", {}, sign(step.status), " ", about),
      [step.error, ...(step.warnings ?? [])].filter(isNew).map(message),
      step.status === "rejected" && skippedChips(step),
      step.watermark && el("p.quiet", {}, `Watermark: ${step.watermark}`),
      step.notes?.map((note) => el("p.quiet", {}, note)),
    );
  };
  const failedFirst = own.toSorted((a, b) => (b.status === "failed") - (a.status === "failed"));
  return card("Last run", timeOfRun(steps[0].run), someOf("div", failedFirst, lines, 10));
}

function filesCard({ steps }) {
  const files = steps.flatMap(({ run, files = [] }) => files.map((file) => [run, ...file]));
  const cells = ([run, name, outcome, rows, isRejected]) => [
    name,
    isRejected ? el("span.toned.warn", {}, `rejected: ${outcome}`) : outcome,
    number(rows),
    timeOfRun(run),
  ];
  return files.length > 0 && card("Files", null, table(["File", "Outcome", "#Rows:", "Run"], files, cells, 8));
}

const CHECK_STATUSES = { passed: "succeeded", warned: "warned", failed: "failed" };

/** Two checks may share a label, so each result is used once. A format's rules have no results but rejected files. */
function checksCard({ checks, steps }) {
  const checked = steps.find((step) => step.checks);
  const results = [...(checked?.checks ?? [])];
  const cells = ({ label, detail, effect }) => {
    const at = results.findIndex(({ check }) => check === label);
    const [result] = at < 0 ? [] : results.splice(at, 1);
    const tone = result && toneOf(CHECK_STATUSES[result.status]);
    const outcome = result && el(`span.toned.${tone}`, {}, result.status, result.message && `: ${result.message}`);
    return [[el("code", {}, label), detail && ` ${detail}`], effect, ...(checked ? [outcome] : [])];
  };
  const headings = ["Check", "On failure:", ...(checked ? ["Result"] : [])];
  const note = checked && ["As last made, on ", timeOfRun(checked.run)];
  return checks.length > 0 && card("Checks", note, table(headings, checks, cells, 25));
}

/** The line that an error cites, as in models/tables/totals.sql:3, is marked. */
function sqlCard({ sql, concerns }) {
  const failure = concerns.find(({ state }) => state === "failing");
  const cited = Number(failure?.why.match(/^[^:]+\.sql:(\d+)/)?.[1]);
  const lines = sql
    .split(/(?<=\n)/)
    .map((text, index) => el(index + 1 === cited ? "mark.line" : "span.line", {}, text));
  return card("SQL", cited > 0 && `The error cites line ${cited}.`, el("pre.sql", {}, lines));
}

export function entityView(node) {
  if (node.state === "origin")
    return { title: node.label, about: node.kind, content: [standingCard(node), neighbourhood(node)] };
  const rejected = data.rejected.filter(({ entity }) => entity === node.name);
  const definition = terms([...node.settings, ["Tags", node.tags?.join(", ")]]);
  return {
    title: node.label,
    about: dotted(node.kind, [sign(node.state), " ", STATES[node.state]]),
    content: [
      standingCard(node),
      neighbourhood(node),
      node.steps.length > 0 && lastRun(node),
      node.sql && sqlCard(node),
      checksCard(node),
      rejectedFiles(rejected, "in the runs of this report"),
      pastRuns(node),
      filesCard(node),
      columnsCard(node),
      card("Definition", null, definition),
    ],
  };
}
