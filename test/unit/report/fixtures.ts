/** Projects with made-up runs, as the orchestrator would have recorded them. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { LocalWorkspace } from "../../../src/platforms/local/workspace.ts";
import { localTables } from "../../../src/verify/deep/local-tables.ts";
import { cacheColumnGraph } from "../../../src/verify/lineage/cache.ts";
import { TestProject } from "../../support/project.ts";

export const STATE = "files/_lakewright/demo/local";
export const MARKUP = `</script><!--<img src=x onerror="document.title='ran'">`;

const startOf = (day) => Date.UTC(2026, 2, day, 5);
export const runId = (day) => `${new Date(startOf(day)).toISOString().replace(/[-:]|\.\d+/g, "")}-0000`;

/** Steps are [name, start, seconds, other fields], on the given day of March. */
export function runFile(day, steps, more = {}) {
  const at = (seconds) => new Date(startOf(day) + seconds * 1000).toISOString();
  const run = runId(day);
  const seconds = steps.reduce((most, [, start, length]) => Math.max(most, start + length), 0);
  const result = {
    ...{ run, status: "succeeded", target: "local", commit: "9fceb02", project: "demo", action: "run", seconds },
    ...{ full_refresh: false, started_by: "ada", started_at: at(0), ended_at: at(seconds), error: null, notes: [] },
    steps: steps.map(([name, start, seconds, fields]) => ({
      ...{ name, status: "succeeded", inserted: 0, updated: 0, deleted: 0, seconds, error: null, watermark: null },
      ...{ files: [], notes: [], checks: [], writes: [], needs: [], kind: /^after|grants$/.exec(name)?.[0] ?? "table" },
      ...{ started_at: start === null ? null : at(start), ended_at: start === null ? null : at(start + seconds) },
      ...fields,
    })),
    ...more,
  };
  return { [`${STATE}/runs/${run}.json`]: JSON.stringify(result) };
}

export const struct = (types) => ({
  type: "struct",
  fields: Object.entries(types).map(([name, type]) => ({ name, type, nullable: true, metadata: {} })),
});

export function smallProject() {
  const problems = [{ line: 3, column: "number", value: MARKUP, message: "not a bigint" }];
  const checks = [{ check: "unique(state)", status: "warned", message: "2 of 7 rows" }];
  const bad = (name) => ({ name, outcome: "error_types", rows: 3, problems, problem_count: 3 });
  return new TestProject({
    "models/formats/customer.yml": `description: ${JSON.stringify(MARKUP)}
keys: [number]
columns: { number: bigint, state: { type: string, accepted: [WA, OR] } }`,
    "models/dimensions/dim_customer.yml":
      "keys: [number]\nsurrogate_key: customer_key\ntags: [crm]\nchecks: [{ unique: [state], severity: warn }, { row_count: { min: 1 } }]",
    "models/dimensions/dim_customer.sql": "SELECT number, state FROM silver.customer WHERE number < 100",
    "models/facts/fact_order.yml": "lookups: { customer_key: { dimension: dim_customer, match: { number: buyer } } }",
    "models/facts/fact_order.sql": "SELECT * FROM legacy.orders",
    "models/tables/totals.sql": "SELECT count(*) AS n FROM gold.fact_order",
    "models/tables/constructor.sql": "SELECT 1 AS one",
    "models/tables/unrun.sql": "SELECT 1 AS one",
    [`${STATE}/columns.json`]: JSON.stringify({
      "gold.dim_customer": struct({ customer_key: "long", number: "long", postcode: "string" }),
    }),
    ...runFile(1, [
      ["customer", 0, 3, { inserted: 1200, files: [bad("old.csv")] }],
      ["dim_customer", 3, 4, { inserted: 1200, needs: ["customer"] }],
    ]),
    ...runFile(
      2,
      [
        ["customer", 0, 2, { inserted: 2, updated: 1, files: [bad("customer_b.csv")] }],
        ["constructor", 0, 5, { inserted: 1 }],
        ["dim_customer", 2, 3, { updated: 7, needs: ["customer"], checks }],
        ["fact_order", 5, 5, { status: "failed", error: `no such table ${MARKUP}`, needs: ["dim_customer"] }],
        ["totals", null, 0, { status: "skipped", error: "Skipped because fact_order failed.", needs: ["fact_order"] }],
        ["since_removed", 1, 1],
      ],
      { status: "failed" },
    ),
    ...runFile(3, [["rollback", 0, 1]], { action: "rollback" }),
  });
}

/** What test/spark/report/standing.test.ts runs. The results that it got are in recorded/. */
export const SHOP = {
  "models/dimensions/dim_customer.yml":
    "keys: [number]\nsurrogate_key: customer_key\nchecks: [{ unique: [state], severity: warn }]",
  "models/dimensions/dim_customer.sql": "SELECT * FROM VALUES (1, 'WA'), (2, 'WA') AS t(number, state)",
  "models/facts/fact_order.yml":
    "keys: [id]\nlookups: { customer_key: { dimension: dim_customer, match: { number: buyer }, missing: infer } }",
  "models/facts/fact_order.sql": "SELECT * FROM VALUES (1, 1), (2, 2) AS t(id, buyer)",
  "models/tables/broken.sql": "\nSELECT id,\n  amount\nFROM range(3)",
  "models/tables/summary.sql": "SELECT count(*) AS n FROM gold.broken",
};

export function recordedProject() {
  const folder = join(import.meta.dirname, "recorded");
  const runs = readdirSync(folder).map((name) => [`${STATE}/runs/${name}`, readFileSync(join(folder, name))]);
  return new TestProject({ ...SHOP, ...Object.fromEntries(runs) });
}

export const failed = (error, more = {}) => ({ status: "failed", error, ...more });
export const skipped = (cause, ...needs) => ({
  status: "skipped",
  error: `Skipped because ${cause} failed.`,
  needs: needs.length > 0 ? needs : [cause],
});

/** Holds the target for the run of that day, which is then taken to be going on. */
export function lease(day) {
  // No engine runs here, and the lease of a dead one does not count.
  vi.spyOn(LocalWorkspace.prototype, "isDead").mockResolvedValue(false);
  const holder = { kind: "run", id: runId(day), by: "ada", since: 0, expires: Date.now() / 1000 + 3600 };
  return { [`${STATE}/lease/${holder.id}-1.json`]: JSON.stringify(holder) };
}

export const LONG_NAME = "customer_lifetime_value_by_acquisition_channel";

function troubledSteps(day) {
  const wrote = (table) => [{ table: `local.${table}`, version_before: day - 1, version_after: day }];
  const problems = [{ line: 7, column: "email", value: "ada@example.com", message: "the key is also on line 3" }];
  const files = Array.from({ length: 12 }, (_, index) => ({
    ...{ name: `customer_2026-03-${day}_region_north_west_${index}.csv`, rows: 1500, problems },
    outcome: index === 0 ? "loaded" : "error_duplicate_key_values",
  }));
  const checks = ["unique(email)", "not_null(state)"].map((check) => ({ check, status: "warned", message: "2 rows" }));
  const error = "models/facts/fact_order.sql:3: A column with the name `net_amount_in_euro` cannot be resolved.";
  const isBroken = day >= 27;
  return [
    ["customer", 0, 12 + (day % 4), { inserted: 1500, updated: day * 3, files, writes: wrote("silver.customer") }],
    ["erp.Sales.Orders", 0, day === 29 ? 210 : 20 + (day % 3), { inserted: day === 29 ? 12 : 40_000 + day * 100 }],
    ["erp.Sales.Returns", 1, 8, { inserted: 300 }],
    ["rates", 0, 1, { status: "unchanged" }],
    [
      "dim_customer",
      16,
      14,
      { inserted: 1_234_567, updated: 2_345_678, deleted: 3_456_789, checks, needs: ["customer"] },
    ],
    ["fact_order", 30, 9, { needs: ["dim_customer"], ...(isBroken ? failed(error) : { inserted: 40_000 }) }],
    [LONG_NAME, isBroken ? null : 39, 0, isBroken ? skipped("fact_order") : { inserted: 9 }],
    ["stock", 0, 4, day >= 28 ? failed("The stage has duplicate keys.\nid=1, id=2") : { inserted: 5 }],
    ["after dim_customer", 40, 1, day === 29 ? failed("The principal analysts is unknown.") : {}],
  ];
}

const stateIn = (table) => ({ table, column: "state" });
const COLUMN_GRAPH = {
  tables: [],
  sources: [{ ...stateIn("silver.customer"), kind: "file", place: "landing/customer*", name: "State" }],
  edges: [
    { from: stateIn("silver.customer"), to: stateIn("gold.dim_customer"), how: "copy" },
    { from: stateIn("gold.dim_customer"), to: { table: "gold.dim_customer" }, how: "check" },
    { from: stateIn("gold.dim_customer"), to: stateIn("gold.fact_order"), how: "computed" },
  ],
  unknown: [{ table: `gold.${LONG_NAME}`, reason: "Its stage is a notebook.", reads: ["gold.fact_order"] }],
};

/** 30 runs, with something of every kind wrong. The last took in only `calendar`. */
export function troubledProject() {
  const runs = {};
  const freshness = [{ name: "rates", status: "passed", since: "2026-02-28T05:00:00.000Z", last_rows_at: null }];
  for (let day = 1; day < 30; day++) {
    const more = { status: day >= 27 ? "failed" : "succeeded", table_rows: { "local.silver.customer": day * 1500 } };
    Object.assign(runs, runFile(day, troubledSteps(day), { ...more, freshness }));
  }
  const project = new TestProject({
    "models/formats/customer.yml":
      "keys: [number]\ncolumns: { number: bigint, email: { type: string, personal: true }, state: string }",
    "models/formats/rates.yml": "freshness: { warn: 26h, fail: 3d }\ncolumns: { rate: double }",
    "models/exports/erp.yml": "url: jdbc:postgresql://db.example.com/erp\ntables: [Sales.*]",
    "models/dimensions/dim_customer.yml":
      "keys: [number]\nchecks: [{ unique: [email], severity: warn }, { not_null: [state], severity: warn }]",
    "models/dimensions/dim_customer.sql": "SELECT number, email, state FROM silver.customer",
    "models/facts/fact_order.yml": "keys: [number]",
    "models/facts/fact_order.sql": `SELECT customers.number,
  customers.state,
  net_amount_in_euro * (1 + coalesce(rates.rate, 0)) AS gross_amount_in_euro_before_returns
FROM gold.dim_customer AS customers CROSS JOIN silver.rates AS rates`,
    [`models/tables/${LONG_NAME}.sql`]: "SELECT * FROM gold.fact_order",
    "models/tables/stock.sql": "SELECT 1 AS id",
    "models/tables/calendar.sql": "SELECT 1 AS day",
    ...runs,
    ...runFile(30, [["calendar", 0, 0.2, { inserted: 1 }]], { vars: { since: "2026-01-01" } }),
  });
  const loaded = project.load();
  cacheColumnGraph(loaded, "local", localTables(loaded, "local"), COLUMN_GRAPH);
  return project;
}

/** 2,000 entities in five layers. Each reads two of the layer before, and a fifth of them read t_0 as well. */
export function largeProject(runs = 2) {
  const files = {};
  const steps = [];
  const causes = new Map();
  for (let index = 0; index < 2000; index++) {
    const layer = Math.floor(index / 400);
    const others = layer === 0 ? [] : [index - 400, (layer - 1) * 400 + ((index * 7) % 400), ...(index % 5 ? [] : [0])];
    const [name, needs] = [`t_${index}`, [...new Set(others)].map((other) => `t_${other}`)];
    files[`models/tables/${name}.sql`] =
      needs.map((need) => `SELECT * FROM gold.${need}`).join(" UNION ") || "SELECT 1";
    const cause = needs.map((need) => causes.get(need)).find(Boolean);
    const fails = layer === 2 && index % 10 === 7;
    if (cause || fails) causes.set(name, cause ?? name);
    const fine = { status: index % 9 ? "succeeded" : "unchanged", inserted: index };
    if (cause) steps.push([name, null, 0, skipped(cause, ...needs)]);
    else steps.push([name, index / 2, 1 + (index % 11), { needs, ...(fails ? failed("Duplicate keys.") : fine) }]);
  }
  for (let day = 1; day <= runs; day++) Object.assign(files, runFile(day, steps, { status: "failed" }));
  return new TestProject(files);
}
