/** Finds the Java and the Python that a Spark release or a command needs. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { LakewrightError } from "../../errors.ts";
import type { SparkRelease } from "./versions.ts";

/** Minor versions of Python 3. */
const OLDEST_PYTHON = 10;
const NEWEST_PYTHON_TRIED = 30;

function versionText(program: string, flag: string): string {
  const { stdout, stderr, status } = spawnSync(program, [flag], { encoding: "utf8" });
  return status === 0 ? stdout + stderr : "";
}

/** The one that Spark's own launcher takes. */
export const javaProgram = (): string => (process.env.JAVA_HOME ? join(process.env.JAVA_HOME, "bin", "java") : "java");

/** Returns Java's major version. */
export function checkJava({ java: { min, max }, pyspark }: SparkRelease): number {
  const home = process.env.JAVA_HOME;
  const found = /version "(?:1\.)?(\d+)/.exec(versionText(javaProgram(), "-version"))?.[1];
  if (Number(found) >= min && Number(found) <= max) return Number(found);
  const have = found ? `this is Java ${found}` : `no Java was found ${home ? `in JAVA_HOME (${home})` : "on the PATH"}`;
  throw new LakewrightError(
    `Spark ${pyspark} needs Java ${min} to ${max}, and ${have}`,
    "Install a JDK 17 (apt install openjdk-17-jre-headless, or brew install openjdk@17), or point JAVA_HOME at one.",
  );
}

export function findPython({ python, pyspark }: SparkRelease): string {
  return findPythonFor(`Spark ${pyspark} needs Python 3.${python.min} to 3.${python.max}`, python.min, python.max);
}

/** For a command that needs only the standard library, which any later Python has too. */
export function findPlainPython(command: string): string {
  return findPythonFor(`${command} needs Python 3.${OLDEST_PYTHON} or later`, OLDEST_PYTHON, NEWEST_PYTHON_TRIED);
}

function findPythonFor(need: string, min: number, max: number): string {
  const chosen = process.env.LAKEWRIGHT_PYTHON;
  const numbered = Array.from({ length: max - min + 1 }, (_, index) => `python3.${max - index}`);
  const found = (chosen ? [chosen] : ["python3", "python", ...numbered]).find((program) => {
    const minor = Number(/Python 3\.(\d+)/.exec(versionText(program, "--version"))?.[1]);
    return minor >= min && minor <= max;
  });
  if (found) return found;
  throw new LakewrightError(
    `${need}, and ${chosen ? `${chosen} is not one` : "none was found on the PATH"}`,
    "Install one (apt install python3 python3-venv, or brew install python@3.12), or point LAKEWRIGHT_PYTHON at it.",
  );
}
