// One star, as a project of each contender, taken through three days.
import { join } from "node:path";
import { inEngine } from "./engine.mjs";
import { lowestSeconds } from "./lowest.mjs";
import { dbtKeyTests, dbtMerge, dbtProject, meshModel, meshProject } from "./peer-projects.mjs";
import { project, scratch, writeFiles } from "./scratch.mjs";
import { mustAgree, peer, timedRun } from "./stage.mjs";

const DAYS = ["first build", "1% changed", "nothing new"];
const LEAST_STATEMENTS = ["least_star.create", "least_star.update", "least_star.look"];
const BY_KEY = "INCREMENTAL_BY_UNIQUE_KEY (unique_key id)";

/** Each contender's way to load a fact, given its query. */
export const MERGED_FACTS = {
  kind: "merged",
  change: "sources.change_facts",
  ours: (select) => select,
  dbt: dbtMerge,
  mesh: (select) => [BY_KEY, select],
};

/** The peers only append, which is their cheapest way. Lakewright keeps its `keys`. */
export const GROWING_FACTS = {
  kind: "growing",
  columns: ", f.day",
  change: "sources.grow_facts",
  ours: (select) => `${select} WHERE f.id > {{ watermark(id, -1) }}`,
  dbt: (select) => `{{ config(materialized="incremental", incremental_strategy="append", file_format="delta") }}
${select} {% if is_incremental() %} WHERE f.id > (SELECT max(id) FROM {{ this }}) {% endif %}`,
  mesh: (select) => [
    "INCREMENTAL_BY_TIME_RANGE (time_column day)",
    `${select} WHERE f.day BETWEEN @start_date AND @end_date`,
  ],
};

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

class Star {
  constructor(id, isSmall) {
    this.plain = numbered("d", isSmall ? 3 : 6);
    this.tracked = numbered("h", isSmall ? 1 : 2);
    this.facts = numbered("f", isSmall ? 1 : 2);
    this.dimensions = [...this.plain, ...this.tracked];
    for (const who of ["source", "ours", "dbt", "mesh", "least"]) this[who] = `${id}_${who}`;
  }

  members(name) {
    return `SELECT id, label, segment, updated_at FROM ${this.source}.${name}`;
  }

  dimensionsOf(fact) {
    return this.plain.slice(3 * this.facts.indexOf(fact)).slice(0, 3);
  }

  events(name, tableOf, columns = "") {
    const [a, b, c] = this.dimensionsOf(name).map(tableOf);
    return `SELECT f.id, f.amount${columns}, a.segment AS a, b.segment AS b, c.segment AS c FROM ${this.source}.${name} f
      JOIN ${a} a ON a.id = f.a_id JOIN ${b} b ON b.id = f.b_id JOIN ${c} c ON c.id = f.c_id`;
  }

  allRows(schema) {
    return [
      ...this.dimensions.map((name) => `SELECT '${name}', id, concat(label, segment) FROM ${schema}.${name}`),
      ...this.facts.map((name) => `SELECT '${name}', id, concat_ws('/', amount, a, b, c) FROM ${schema}.${name}`),
    ].join(" UNION ALL ");
  }
}

function ourProject(star, factQuery) {
  const files = {};
  const add = (folder, name, select, more = "") => {
    files[`models/${folder}/${name}.yml`] =
      `table: ${star.ours}.${name}\nkeys: [id]\nchecks: [not_null: [id]]\n${more}`;
    files[`models/${folder}/${name}.sql`] = select;
  };
  for (const name of star.plain) add("dimensions", name, star.members(name));
  for (const name of star.tracked)
    add("dimensions", name, star.members(name), "history: [label, segment]\neffective_from: updated_at");
  for (const name of star.facts)
    add(
      "facts",
      name,
      factQuery("ours", name, (other) => `${star.ours}.${other}`),
    );
  return project(star.ours, files, "parallelism: 4");
}

function dbtRoot(star, factQuery) {
  const files = dbtProject(star.dbt);
  for (const name of star.plain) files[`models/${name}.sql`] = dbtMerge(star.members(name));
  for (const name of star.tracked)
    files[`snapshots/${name}.sql`] = `{% snapshot ${name} %}
{{ config(unique_key="id", strategy="timestamp", updated_at="updated_at", file_format="delta") }}
${star.members(name)}
{% endsnapshot %}`;
  for (const name of star.facts)
    files[`models/${name}.sql`] = factQuery("dbt", name, (other) => `{{ ref("${other}") }}`);
  const columns = [{ name: "dbt_scd_id", data_tests: ["unique", "not_null"] }];
  const tests = {
    models: dbtKeyTests([...star.plain, ...star.facts]),
    snapshots: star.tracked.map((name) => ({ name, columns })),
  };
  return writeFiles(join(scratch, star.dbt), {
    ...files,
    "models/schema.yml": JSON.stringify({ version: 2, ...tests }),
  });
}

function meshRoot(star, factQuery) {
  const files = meshProject(join(scratch, star.mesh));
  const add = (name, unique, kind, select) => {
    files[`models/${name}.sql`] = meshModel(`${star.mesh}.${name}`, kind, unique, select);
  };
  for (const name of star.plain) add(name, "id", BY_KEY, star.members(name));
  for (const name of star.tracked)
    add(name, "id, valid_from", "SCD_TYPE_2_BY_TIME (unique_key id)", star.members(name));
  for (const name of star.facts) add(name, "id", ...factQuery("mesh", name, (other) => `${star.mesh}.${other}`));
  return writeFiles(join(scratch, star.mesh), files);
}

/** As peers/least_star.py takes them. */
function leastTables(star, way) {
  const own = (name) => `${star.least}.${name}`;
  const table = (name, kind, query, needs = []) => ({
    name: own(name),
    source: `${star.source}.${name}`,
    kind,
    query,
    needs: needs.map(own),
  });
  return [
    ...star.plain.map((name) => table(name, "plain", star.members(name))),
    ...star.tracked.map((name) => table(name, "tracked", star.members(name))),
    ...star.facts.map((name) => table(name, way.kind, star.events(name, own, way.columns), star.dimensionsOf(name))),
  ];
}

/** A work, as run.mjs takes it. `goals` has a ratio for each day, and `prepare` comes before each timed run. */
export function starWork({ id, title, facts: way, goals, prepare }) {
  async function measure({ dimensionRows, factRows, smallStar, withoutLowest }, round) {
    const star = new Star(`${id}${round}`, smallStar);
    const { source, dimensions, facts } = star;
    const factQuery = (who, name, tableOf) => way[who](star.events(name, tableOf, way.columns));
    const [ours, dbt, mesh] = [ourProject, dbtRoot, meshRoot].map((write) => write(star, factQuery));
    const seconds = async (...call) => (await peer(...call)).seconds;

    const times = {};
    for (const [day, name] of DAYS.entries()) {
      if (day === 0) await inEngine("sources.make_star", source, dimensions, dimensionRows, facts, factRows);
      if (day === 1) {
        await inEngine("sources.change_dimensions", source, dimensions);
        await inEngine(way.change, source, facts, dimensionRows, factRows);
      }
      const contenders = {
        dbt: () => seconds("with_dbt.build", dbt),
        SQLMesh: () => seconds("with_sqlmesh.run_day", mesh, day),
        ...(!withoutLowest && { lowest: () => lowestSeconds(LEAST_STATEMENTS[day], leastTables(star, way)) }),
        Lakewright: () => timedRun(ours),
      };
      const row = {};
      for (const [who, run] of Object.entries(contenders)) {
        await prepare(source, [...dimensions, ...facts]);
        row[who] = await run();
      }
      times[`${title}, ${name}`] = row;
    }
    const schemas = [star.ours, star.dbt, star.mesh, ...(withoutLowest ? [] : [star.least])];
    await mustAgree(schemas.map((schema) => star.allRows(schema)));
    return times;
  }
  const against = ["dbt", "SQLMesh"];
  return {
    measure,
    goals: Object.fromEntries(DAYS.map((name, day) => [`${title}, ${name}`, { against, times: goals[day] }])),
  };
}

/** So that the first contender does not pay for reading the sources' logs. */
export const readSources = (schema, tables) => inEngine("sources.read_once", schema, tables);
