/** Finds the Java and the Python that a Spark release needs. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { LakewrightError } from "../../errors.ts";
import type { SparkRelease } from "./versions.ts";

function versionText(program: string, flag: string): string {
  const { stdout, stderr, status } = spawnSync(program, [flag], { encoding: "utf8" });
  return status === 0 ? stdout + stderr : "";
}

/** The one that Spark's own launcher takes. */
export const javaProgram = (): string => (process.env.JAVA_HOME ? join(process.env.JAVA_HOME, "bin", "java") : "java");

/** Returns Java's major version. */
export function checkJava({ java: { least, most }, pyspark }: SparkRelease): number {
  const home = process.env.JAVA_HOME;
  const found = /version "(?:1\.)?(\d+)/.exec(versionText(javaProgram(), "-version"))?.[1];
  if (Number(found) >= least && Number(found) <= most) return Number(found);
  const have = found ? `this is Java ${found}` : `no Java was found ${home ? `in JAVA_HOME (${home})` : "on the PATH"}`;
  throw new LakewrightError(
    `Spark ${pyspark} needs Java ${least} to ${most}, and ${have}`,
    "Install a JDK 17 (apt install openjdk-17-jre-headless, or brew install openjdk@17), or point JAVA_HOME at one.",
  );
}

export function findPython({ python: { least, most }, pyspark }: SparkRelease): string {
  const chosen = process.env.LAKEWRIGHT_PYTHON;
  const numbered = Array.from({ length: most - least + 1 }, (_, index) => `python3.${most - index}`);
  const found = (chosen ? [chosen] : ["python3", "python", ...numbered]).find((program) => {
    const minor = Number(/Python 3\.(\d+)/.exec(versionText(program, "--version"))?.[1]);
    return minor >= least && minor <= most;
  });
  if (found) return found;
  throw new LakewrightError(
    `Spark ${pyspark} needs Python 3.${least} to 3.${most}, and ${chosen ? `${chosen} is not one` : "none was found on the PATH"}`,
    "Install one (apt install python3 python3-venv, or brew install python@3.12), or point LAKEWRIGHT_PYTHON at it.",
  );
}
