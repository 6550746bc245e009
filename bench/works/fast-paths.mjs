// Each fast path of the runtime on the work that it is for, against the same run without it.
import { landSales } from "../load-files.mjs";
import { project, writeFiles } from "../scratch.mjs";
import { mustAgree, timedRun } from "../stage.mjs";

const rows = (from, to, changed = "false") =>
  `SELECT id, id DIV 1000 % 16 AS day, concat('s', id % 50) AS segment, if(${changed}, 'changed', concat('m', id)) AS label,
    if(${changed}, TIMESTAMP '2026-01-02', TIMESTAMP '2026-01-01') AS at FROM range(${from}, ${to}, 1, 16)`;
const HISTORY = "keys: [id]\nhistory: [label, segment]\neffective_from: at";
const FOLLOWING = `keys: [id]\nhistory: all\neffective_from: at
lookups: { parent_key: { dimension: parent, match: { id: day } } }`;
const LOOKING = "keys: [id]\nlookups: { parent_key: { dimension: parent, match: { id: day } } }";
const ORDERED = "keys: [id]\norder_by: [at]";
const parentIn = (schema, stage) => ({
  "models/dimensions/parent.yml": `table: ${schema}.parent\nsurrogate_key: sk\nkeys: [id]\nhistory: [segment]\neffective_from: at`,
  "models/dimensions/parent.sql": stage,
});
const past = (stage, column, start = "") =>
  `SELECT * FROM (${stage}) WHERE ${column} > {{ watermark(${column}${start}) }}`;
const pastId = (to) => past(rows(0, to), "id", ", -1");

/** By fast path: a definition, and its stages in turn. The last is timed. A pair also has the stage of a parent. */
const casesFor = (many, few) => ({
  merge_only_changes: [ORDERED, rows(0, many), rows(0, many, `id < ${many / 100}`)],
  changes_in_one_pass: [
    "keys: [id]\nchecks: [not_null: [id]]",
    ...["false", "id % 100 = 0"].map((changed) => `SELECT /*+ COALESCE(2) */ * FROM (${rows(0, many, changed)})`),
  ],
  keys_as_bits: ["keys: [id]", rows(0, 2 * many)],
  stored_key_range: ["keys: [id]", rows(0, 2 * many), rows(0, 1000, "true")],
  insert_past_watermark: ["keys: [id]", pastId(many), pastId(many * 1.01)],
  caught_up_with_watermark: ["keys: [id]", pastId(many), pastId(many)],
  remembered_watermark: ["load: append", past(rows(0, 4 * many), "at"), past(rows(0, 1000), "at")],
  rows_near_changes: [LOOKING, [pastId(2 * many), rows(0, 16)], [pastId(2 * many), rows(0, 16, "id = 3")]],
  replace_listed_values: [
    "load: { replace_by: [day] }\npartition_by: [day]",
    rows(0, many),
    `${rows(0, many, "true")} WHERE id DIV 1000 % 16 = 3`,
  ],
  first_versions: [HISTORY, rows(0, few)],
  next_versions: [HISTORY, rows(0, few), rows(0, few, "id % 100 = 0")],
  without_settled_members: [`${HISTORY}\norder_by: [day]`, rows(0, few), rows(0, few, "id % 100 = 0")],
  without_unaffected_members: [FOLLOWING, [rows(0, few), rows(0, 16)], rows(0, few / 100, "true")],
  // These two only spare waiting: for storage, and for a catalog in another process.
  tables_side_by_side: [LOOKING, [rows(0, 1000), rows(0, 16)], rows(0, 1000)],
  state_side_by_side: ["keys: [id]", rows(0, 1000), rows(0, 1000)],
});

/** These have a project of another shape. */
const TIMERS = { on_kept_thread: timeManySteps, clear_distinct: timeLargeFile, copy_typed_rows: timeLargeFile };
const NAMES = [...Object.keys(casesFor(0, 0)), ...Object.keys(TIMERS)];

export const goals = Object.fromEntries(NAMES.map((name) => [name, { against: ["plain"], times: 1.05 }]));

async function timeStages(schema, [definition, ...stages], without) {
  const root = project(schema, { "models/dimensions/t.yml": `table: ${schema}.t\n${definition}` });
  let seconds;
  for (const [stage, parent] of stages.map((each) => [each].flat())) {
    if (parent) writeFiles(root, parentIn(schema, parent));
    writeFiles(root, { "models/dimensions/t.sql": stage });
    seconds = await timedRun(root, { without });
  }
  return { seconds, query: `SELECT id, label FROM ${schema}.t` };
}

/** Forty steps with nothing new. */
async function timeManySteps(schema, _rows, without) {
  const step = (at) => ({
    [`models/tables/t${at}.yml`]: `table: ${schema}.t${at}`,
    [`models/tables/t${at}.sql`]: `SELECT ${at} AS id`,
  });
  const root = project(schema, Object.assign({}, ...Array.from({ length: 40 }, (_, at) => step(at))));
  await timedRun(root, { without });
  return { seconds: await timedRun(root, { without }), query: `SELECT * FROM ${schema}.t39` };
}

async function timeLargeFile(schema, rows, without) {
  const { root } = await landSales(schema, 1, rows, "shuffled");
  return { seconds: await timedRun(root, { without }), query: `SELECT * FROM ${schema}.ours` };
}

export async function measure({ factRows }, round) {
  const [times, cases] = [{}, casesFor(factRows, factRows / 10)];
  for (const name of NAMES) {
    if ((process.env.BENCH_FAST_PATH ?? name) !== name) continue;
    const ways = round % 2 ? ["plain", "Lakewright"] : ["Lakewright", "plain"];
    const queries = [];
    times[name] = {};
    for (const way of ways) {
      const [schema, without] = [`fast${round}_${name.slice(0, 16)}_${way}`.toLowerCase(), way === "plain" && name];
      const timed = cases[name]
        ? timeStages(schema, cases[name], without)
        : TIMERS[name](schema, 2 * factRows, without);
      const { seconds, query } = await timed;
      times[name][way] = seconds;
      queries.push(query);
    }
    await mustAgree(queries);
  }
  return times;
}
