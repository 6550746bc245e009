/** Past its first rows, pyarrow reads and types a CSV file. Spark must get the same values as from lines of text. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { installPackages } from "../../../src/platforms/local/launch.ts";
import { parquet } from "../../../src/project/formats/file-types/parquet.ts";
import { REPOSITORY } from "../../support/project.ts";
import { land, outcomesOf, projectOf, rowsOf } from "./landing.ts";

const VALUES = {
  string: ['"tall, ""thin"""', "\u0001n", "é😀", ""],
  tinyint: ["-128", "007", "", "1"],
  smallint: ["-0", "32767", "1", ""],
  int: ["", "-2147483648", "1", "2"],
  bigint: ["9223372036854775807", "", "-1", "2"],
  float: ["0.1", "-0", "1e10", ""],
  double: ["0.30000000000000004", "-0", "", "123456789012345.678"],
  "decimal(9,2)": ["1.5", "", "-0.01", "7"],
  boolean: ["Y", "false", "", "1"],
  date: ["1900-01-01", "9999-12-31", "2024-02-29", ""],
  timestamp: ["2026-03-29T02:30:00Z", "", "1900-01-01 00:00:00", "2026-01-02 03:04:05.000006"],
  timestamp_ntz: ["", "2026-03-29 02:30:00", "9999-12-31 23:59:59.999999", "2026-01-02T03:04:05"],
};
const ROWS = 40_000;
const NAMES = Object.keys(VALUES).map((_, at) => `c${at}`);
const COLUMNS = { id: "int", ...Object.fromEntries(Object.keys(VALUES).map((type, at) => [NAMES[at], type])) };

const row = (_, at) => [(at * 7919) % ROWS, ...Object.values(VALUES).map((texts) => texts[at % 4])].join();
const LINES = [["id", ...NAMES].join(), ...Array.from({ length: ROWS }, row)];

test("rows that are read by column have the values of those that are read row by row", async () => {
  await installPackages("4.1", [parquet.package], console.error);
  const project = projectOf({
    wide: { load: "append", keys: ["id"], columns: COLUMNS, bad_rows: { quarantine: "1%" } },
  });
  land(project, {
    "wide_1.csv": LINES.toSpliced(-100, 0, LINES[1].replace(/^0/, "x")).join("\n"),
    "wide_twice.csv": LINES.toSpliced(-50, 0, LINES[2]).join("\n"),
  });

  const { step } = await project.runOk();
  expect(outcomesOf(step.wide)).toEqual({ "wide_1.csv": "loaded", "wide_twice.csv": "error_duplicate_key_values" });
  expect(step.wide.files[0]).toMatchObject({ loaded: ROWS, quarantined: 1, problems: [{ line: ROWS - 98 }] });
  expect(step.wide.files[1].problems).toMatchObject([{ line: ROWS - 48, value: "7919" }]);
  const { alike } = await rowsOf(project, {
    alike: `SELECT count(DISTINCT id) FROM silver.wide GROUP BY to_json(struct(${NAMES}))`,
  });
  expect(alike).toEqual(Array(4).fill(`${ROWS / 4}`));
});

test("bronze and the table hold the same, whether pyarrow or Spark writes a large file to bronze", async () => {
  const format = { load: "append", keys: ["id"], columns: COLUMNS, bad_rows: { quarantine: "1%" } };
  const project = projectOf({ large_fast: format, large_plain: format });
  const switchedOff = {
    file: join(REPOSITORY, "test/support/fast_path_switch.py"),
    options: { log: project.path("taken"), limits: { _MIN_FIELDS_BY_COLUMN: 0 } },
  };
  project.write({ ".lakewright/local/plugins.json": JSON.stringify([switchedOff]) });
  const lines = LINES.map((line) => line.replace("\u0001", ""));
  const large = lines.toSpliced(-100, 0, lines[1].replace(/^0/, "x")).join("\n");
  for (const way of ["fast", "plain"])
    land(project, {
      [`large_${way}_1.csv`]: lines.slice(0, 3).join("\n").replace(/^(\d)/gm, "-1$1"),
      [`large_${way}_2.csv`]: large,
    });
  await project.runOk();
  expect(project.read("taken")).toContain("copy_typed_rows");

  const bronze = (way) => `(SELECT * EXCEPT (_source_file), replace(_source_file, '${way}')
    FROM parquet.\`${project.path(`files/bronze/large_${way}`)}/delivery*\`)`;
  const apart = (one, other) => `SELECT count(*) FROM (${one} EXCEPT ALL ${other})`;
  const counts =
    await project.rows(`SELECT (SELECT count(*) FROM ${bronze("fast")}), (${apart(bronze("plain"), bronze("fast"))}),
    (SELECT count(*) FROM silver.large_fast), (${apart("TABLE silver.large_plain", "TABLE silver.large_fast")})`);
  expect(counts).toEqual([[ROWS + 2, 0, ROWS + 2, 0]]);
});
