// When each step of a run ran, with the critical path marked.
import { card, el, fill, inPortions, walkable } from "./dom.js";
import { linkTo, sign, toneOf, wordsOf } from "./marks.js";
import { textOf } from "./model.js";
import { changes, duration, plural } from "./wording.js";

const MOST_NAMED = 6;
const STEPS_AT_FIRST = 25;
const MOST_INTERVALS = 4;
const UNITS = [
  [1, "s", [0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30]],
  [60, "min", [1, 2, 5, 10, 15, 30]],
  [3600, "h", [1, 2, 3, 6, 12, 24]],
];

/** Round marks from 0 to at least `seconds`. */
function axisFor(seconds) {
  const choices = UNITS.flatMap(([size, unit, steps]) => steps.map((step) => ({ size, unit, step })));
  const { size, unit, step } = choices.find((one) => one.size * one.step * MOST_INTERVALS >= seconds) ?? {
    size: 86_400,
    unit: "d",
    step: Math.ceil(seconds / 86_400 / MOST_INTERVALS),
  };
  const intervals = Math.max(1, Math.ceil(seconds / (size * step)));
  const label = (_, index) => (index ? `${Number((index * step).toFixed(2))} ${unit}` : "0");
  return { end: intervals * step * size, intervals, labels: Array.from({ length: intervals + 1 }, label) };
}

function stepRows(run, steps, critical) {
  const axis = axisFor(run.steps.reduce((most, { start, seconds }) => Math.max(most, start + seconds), 0));
  const share = (seconds) => `${(100 * seconds) / axis.end}%`;
  const row = (step) => {
    const { name, entity, status, start, seconds } = step;
    const style = { left: share(start), width: share(seconds) };
    return linkTo(
      entity,
      critical.has(name) ? ".step.critical" : ".step",
      { title: critical.has(name) ? `${name}, on the critical path` : name },
      sign(status),
      el("span.label", {}, name),
      el(
        "span.track",
        { style: { backgroundSize: `${100 / axis.intervals}% 100%` } },
        start !== null && el(`span.bar.${toneOf(status)}`, { style }),
      ),
      el("span.number", {}, start !== null && duration(seconds)),
      el("small.outcome", {}, [status !== "succeeded" && wordsOf(status), changes(step)].filter(Boolean).join(", ")),
    );
  };
  const ticks = axis.labels.map((label) => el("span", {}, label));
  const list = walkable(el("div"));
  const more = inPortions(list, steps, row, STEPS_AT_FIRST);
  return [el("div.step.axis", { "aria-hidden": true }, el("span.ticks.quiet", {}, ticks)), list, more];
}

export function timeline(run, title) {
  if (run.steps.length === 0) return card(title, "No step has run.");
  const path = run.criticalPath.map(textOf);
  const critical = new Set(path);
  const onPath = run.steps.filter(({ name }) => critical.has(name));
  const seconds = onPath.reduce((sum, step) => sum + step.seconds, 0);
  const chain = path.length > MOST_NAMED ? plural(path.length, "step") : path.join(" → ");
  const [only, rows] = [el("input", { type: "checkbox" }), el("div.timeline")];
  only.onchange = () => fill(rows, stepRows(run, only.checked ? onPath : run.steps, critical));
  only.onchange();
  const text = `The critical path, in bold, ${run.status === "running" ? "has taken" : "took"} ${duration(seconds)}: ${chain}. `;
  const hasChoice = onPath.length > 0 && onPath.length < run.steps.length;
  return card(title, hasChoice && [text, el("label", {}, only, "Show only that")], rows);
}
