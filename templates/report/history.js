// An entity's durations, row counts and size over past runs.
import { card, el, table } from "./dom.js";
import { sign, timeOfRun, toneOf, wordsOf } from "./marks.js";
import { isHook, runs } from "./model.js";
import { changes, duration, moment, number, plural } from "./wording.js";

/** The status of an export in a run is the first of these that one of its steps has. */
const WORST_STATUS_FIRST = ["failed", "running", "waiting", "skipped", "rejected", "warned", "succeeded", "unchanged"];
const COUNTS = ["inserted", "updated", "deleted", "inferred"];

/** Its steps in one run as one. They may overlap, so they last from the first start to the last end. */
function pointOf(run, steps) {
  const timed = steps.filter((step) => step.start !== null && !isHook(step));
  const end = Math.max(...timed.map(({ start, seconds }) => start + seconds));
  const seconds = timed.length > 0 ? end - Math.min(...timed.map(({ start }) => start)) : null;
  const totals = COUNTS.map((key) => [key, steps.reduce((sum, step) => sum + (step[key] ?? 0), 0)]);
  const status = WORST_STATUS_FIRST.find((one) => steps.some((step) => step.status === one)) ?? steps[0].status;
  return { run, status, seconds, ...Object.fromEntries(totals) };
}

/** Oldest on the left. The table below holds the same figures, for those who cannot see this. */
function barChart(title, points, measure, format) {
  const most = Math.max(...points.map(measure));
  const bars = points.toReversed().map((point) =>
    el(`span.${toneOf(point.status)}`, {
      title: `${moment(point.run.started_at)}: ${measure(point) == null ? "not known" : format(measure(point))}`,
      style: { height: `${most && (100 * measure(point)) / most}%` },
    }),
  );
  const caption = el("figcaption.quiet", {}, `${title}, at most ${format(most)}`);
  return el("figure", {}, caption, el("div.chart", { "aria-hidden": true }, bars));
}

/** The rows of `tables` together at the end of a run, or null if one's are not known. */
function sizeAfter(tables, run) {
  const at = runs.indexOf(run);
  const sizes = tables.map(({ sizes = [] }) => sizes.find(([index]) => index >= at)?.[1] ?? null);
  return sizes.length === 0 || sizes.includes(null) ? null : sizes.reduce((sum, rows) => sum + rows);
}

export function sizeNow(tables) {
  const rows = sizeAfter(tables, runs[0]);
  return rows !== null && plural(rows, "row");
}

export const ownTables = ({ kind, tables }) => (kind === "export" ? tables : tables.slice(0, 1));

export function pastRuns(node) {
  if (node.steps.length === 0) return card("Past runs", "It has no part in the runs that this report covers.");
  const points = [...Map.groupBy(node.steps, ({ run }) => run)].map(([run, steps]) => {
    return { ...pointOf(run, steps), size: sizeAfter(ownTables(node), run) };
  });
  const hasSize = points.some(({ size }) => size !== null);
  const charts = [
    barChart("Duration", points, ({ seconds }) => seconds, duration),
    barChart("Rows changed", points, (point) => COUNTS.reduce((sum, key) => sum + point[key], 0), number),
    hasSize && barChart("Rows in all", points, ({ size }) => size, number),
  ];
  const cells = (point) => [
    [sign(point.status), " ", timeOfRun(point.run)],
    wordsOf(point.status),
    changes(point),
    point.seconds !== null && duration(point.seconds),
    ...(hasSize ? [point.size !== null && number(point.size)] : []),
  ];
  const headings = ["Run", "Outcome", "Rows changed", "#Duration", ...(hasSize ? ["#Rows in all:"] : [])];
  return card("Past runs", null, points.length > 1 && el("div.charts", {}, charts), table(headings, points, cells, 10));
}
