import { execFileSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { formatStep } from "../../../src/generator/steps/format.ts";
import { findPython } from "../../../src/platforms/local/prerequisites.ts";
import { SPARK_RELEASES } from "../../../src/platforms/local/versions.ts";
import { REPOSITORY, TestProject } from "../../support/project.ts";

/** Reads each [definition, content] by the rendered format, in one Python process and without Spark. */
export function readFiles(cases) {
  const project = new TestProject();
  for (const [index, [definition, content]] of cases.entries()) {
    project.write({ [`models/formats/f${index}.yml`]: JSON.stringify(definition), [`data/${index}`]: content });
  }
  const loaded = project.load();
  const requests = [...cases.keys()].map((index) => {
    const entity = loaded.entities.find(({ name }) => name === `f${index}`);
    return [formatStep(entity, loaded).body, project.path("data", String(index))];
  });
  const python = findPython(Object.values(SPARK_RELEASES)[0]);
  const env = {
    ...process.env,
    PYTHONPATH: ["templates", "test/python"].map((folder) => join(REPOSITORY, folder)).join(delimiter),
    PYTHONDONTWRITEBYTECODE: "1",
  };
  const options = { env, input: JSON.stringify(requests), encoding: "utf8", maxBuffer: 2 ** 28 };
  return JSON.parse(execFileSync(python, [join(import.meta.dirname, "read_files.py")], options));
}

/** Declares cases one by one, and reads them all when the first verdict is asked for. */
export function fileCases() {
  const cases = [];
  let verdicts;
  return (definition, content) => {
    const index = cases.push([definition, content]) - 1;
    return () => {
      verdicts ??= readFiles(cases);
      return verdicts[index];
    };
  };
}
