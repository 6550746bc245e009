import { execFileSync } from "node:child_process";
import { pythonEnvironment } from "../../../src/platforms/local/cache.ts";
import { findPython } from "../../../src/platforms/local/prerequisites.ts";
import { SPARK_RELEASES } from "../../../src/platforms/local/versions.ts";

/** A folder for Python's path that holds sqlglot, an independent parser of T-SQL, and DuckDB. */
export async function tsqlPackages() {
  const packages = ["sqlglot==30.41.0", "duckdb==1.4.1"];
  const python = await pythonEnvironment(
    "test-tsql-1",
    packages,
    () => findPython(SPARK_RELEASES["4.1"]),
    console.error,
  );
  const where = "import sysconfig; print(sysconfig.get_path('purelib'))";
  return execFileSync(python, ["-c", where], { encoding: "utf8" }).trim();
}
