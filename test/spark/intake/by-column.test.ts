/** Past its first rows, pyarrow reads and types a CSV file. Spark must get the same values as from lines of text. */
import { expect, test } from "vitest";
import { installPackages } from "../../../src/platforms/local/launch.ts";
import { parquet } from "../../../src/project/formats/file-types/parquet.ts";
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

test("rows that are read by column have the values of those that are read row by row", async () => {
  await installPackages("4.1", [parquet.package], console.error);
  const columns = { id: "int", ...Object.fromEntries(Object.keys(VALUES).map((type, at) => [NAMES[at], type])) };
  const project = projectOf({ wide: { load: "append", keys: ["id"], columns, bad_rows: { quarantine: "1%" } } });
  const row = (at) => [(at * 7919) % ROWS, ...Object.values(VALUES).map((texts) => texts[at % 4])].join();
  const lines = [["id", ...NAMES].join(), ...Array.from({ length: ROWS }, (_, at) => row(at))];
  land(project, {
    "wide_1.csv": lines.toSpliced(-100, 0, row(0).replace(/^0/, "x")).join("\n"),
    "wide_twice.csv": lines.toSpliced(-50, 0, row(1)).join("\n"),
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
