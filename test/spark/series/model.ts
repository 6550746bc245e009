/**
 * What each table must hold, in plain code that knows the manual and nothing of the runtime.
 * A state is never changed: each load gives a new one. A source row is { id, g, v, at }, with `at` a number of days.
 */

export const FUTURE = 70_000;

const show = (rows, names) => rows.map((row) => names.map((name) => row[name] ?? "-").join("|")).sort();
const lastBy = (items, keyOf) => [...new Map(items.map((item) => [keyOf(item), item])).values()];
const replaceGroups = (stored, rows) => [...stored.filter((old) => !rows.some(({ g }) => g === old.g)), ...rows];

/** `rows` less one copy of each of `others`; undefined if one of those is not among them. */
function beyond(rows, others) {
  const rest = [...rows];
  for (const other of others) {
    const at = rest.findIndex(({ id, v }) => id === other.id && v === other.v);
    if (at < 0) return undefined;
    rest.splice(at, 1);
  }
  return rest;
}

// A format's state is the list of the files in its table, each { number, name, rows }.

const format = (definition, rowsOf) => ({
  definition,
  rowsOf,
  empty: [],
  select: "id, g, v",
  show: (files) => show(rowsOf(files), ["id", "g", "v"]),
});
const allRows = (files) => files.flatMap(({ rows }) => rows);

export const FORMATS = {
  f_append: format({ load: "append", bad_rows: { quarantine: "90%" } }, allRows),
  f_resend: format({ load: "append", resend: "replace" }, (files) => allRows(lastBy(files, ({ name }) => name))),
  f_merge: format({ keys: ["id"] }, (files) => lastBy(allRows(files), ({ id }) => id)),
  f_replace: format({ load: "replace" }, (files) => files.at(-1)?.rows ?? []),
  f_groups: format({ load: { replace_by: ["g"] } }, (files) => files.map(({ rows }) => rows).reduce(replaceGroups, [])),
};

export function isRepeat(name, loaded, file) {
  const same = (other) => JSON.stringify(other?.rows) === JSON.stringify(file.rows);
  const namesake = loaded.findLast((other) => other.name === file.name);
  const { load, resend } = FORMATS[name].definition;
  if (resend && namesake) return same(namesake);
  return same(loaded.at(-1)) || (load === "append" && same(namesake));
}

export const deliver = (name, loaded, waiting) =>
  waiting.reduce((files, file) => (isRepeat(name, files, file) ? files : files.concat(file)), loaded);

// A staged table's `load` takes its state, and the world: the source, the other states, and what is unfinished.

export function versionsOf(events) {
  const versions = [];
  for (const event of [...events].sort((a, b) => a.id - b.id || a.at - b.at)) {
    const last = versions.at(-1)?.id === event.id ? versions.at(-1) : undefined;
    if (last?.v === event.v) last.sightings++;
    else versions.push({ ...event, from: event.at, sightings: 0 });
    if (last && last.v !== event.v) last.to = event.at;
  }
  return versions;
}

const days = (column) => `datediff(${column}, DATE '2020-01-01')`;
const table = (folder, definition, stage, names, load, more = {}) => ({
  folder,
  definition,
  stage,
  load,
  empty: [],
  select: names.map((name) => (name === "at" ? days(name) : name)).join(", "),
  show: (rows) => show(rows, names),
  ...more,
});

/** In the order in which they depend on each other. */
export const TABLES = {
  t_stamped: table(
    "tables",
    {},
    "SELECT id, v, current_timestamp() AS made FROM src.v",
    ["id", "v"],
    (_, w) => w.source,
  ),
  t_append: table(
    "tables",
    { load: "append" },
    "TABLE gold.t_stamped",
    ["id", "v"],
    (stored, { states, unfinished }) => [...stored, ...(beyond(states.t_stamped, unfinished) ?? states.t_stamped)],
  ),
  t_watermark: table(
    "tables",
    { load: "append" },
    "SELECT * FROM src.v WHERE at > {{ watermark(at) }}",
    ["id", "v", "at"],
    (stored, { source }) => {
      const mark = Math.max(-1, ...stored.map(({ at }) => at).filter((at) => at < FUTURE));
      return [...stored, ...source.filter(({ at }) => at > mark && !stored.some((old) => old.at === at))];
    },
  ),
  t_merge: table("tables", { keys: ["id"], deletes: "missing" }, "TABLE silver.f_merge", ["id", "g", "v"], (_, w) =>
    FORMATS.f_merge.rowsOf(w.states.f_merge),
  ),
  t_groups: table("tables", { load: { replace_by: ["g"] } }, "TABLE src.v", ["id", "g", "v"], (stored, { source }) =>
    replaceGroups(stored, source),
  ),
  d_member: table(
    "dimensions",
    { keys: ["id"], surrogate_key: "sk", history: ["v"], effective_from: "at" },
    "SELECT id, v, at FROM src.v",
    [],
    (events, { source }) => lastBy([...events, ...source], ({ at }) => at),
    {
      select: `id, v, ${days("at")} a, ${days("valid_from")} b, ${days("valid_to")} c, coalesce(json_array_length(_seen), 0)`,
      where: "sk > 0",
      show: (events) => show(versionsOf(events), ["id", "v", "at", "from", "to", "sightings"]),
    },
  ),
  x_fact: table(
    "facts",
    { load: { replace_by: ["g"] }, lookups: { sk: { dimension: "d_member", match: { id: "id" }, as_of: "at" } } },
    "SELECT id, g, at FROM src.v",
    ["id", "g", "at"],
    (stored, { source }) => replaceGroups(stored, source),
  ),
};

/** Each fact, with the start of the version that it must point at. */
export const POINTERS = {
  query: `SELECT f.id, ${days("f.at")} a, ${days("valid_from")} b FROM gold.x_fact f LEFT JOIN gold.d_member d ON f.sk = d.sk AND d.sk > 0`,
  show: ({ x_fact, d_member }) => {
    const pointed = x_fact.map((fact) => {
      const versions = versionsOf(d_member).filter(({ id }) => id === fact.id);
      return { ...fact, from: (versions.findLast(({ from }) => from <= fact.at) ?? versions[0])?.from };
    });
    return show(pointed, ["id", "at", "from"]);
  },
};
