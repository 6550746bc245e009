// Runs test/python, in an environment without PySpark. Arguments go to pytest: `npm run test:python -- -k lock`.
import { installPython, run } from "./tools.mjs";

const PYTEST = "pytest==9.2.0";
/** The oldest that a platform has. The reader of workbooks leans on a private parser of openpyxl. */
const OLDEST_LIBRARIES = [
  "openpyxl==3.0.10",
  "pyarrow==14.0.1;python_version<'3.13'",
  "numpy==1.26.4;python_version<'3.13'",
  "pyarrow==22.0.0;python_version>='3.13'",
];
const LIBRARY_TESTS = ["excel_cells", "excel_reader", "parquet_reader", "csv_by_column", "key_prints"].map(
  (name) => `test/python/intake/test_${name}.py`,
);

const pytest = (tools, args) => run(`${tools}/python`, ["-m", "pytest", ...args]);
const args = process.argv.slice(2);
pytest(installPython("test-tools", [PYTEST, "openpyxl==3.1.5", "pyarrow==22.0.0"]), args);
if (!args.length) pytest(installPython("oldest-test-tools", [PYTEST, ...OLDEST_LIBRARIES]), LIBRARY_TESTS);
