/** What `--var`, `--requeue` and `freshness` take, refuse and pass on. */
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compileProject } from "../../src/generator/compile.ts";
import { run } from "../../src/run/run.ts";
import { parseVariables, typedVariables } from "../../src/run/variables.ts";
import { TestProject } from "../support/project.ts";
import { site, writeResult } from "./databricks/site.ts";

const DEFINED = { days: 3, strict: false, code: "A", from: "2026-01-01" };
const typed = (...flags) => typedVariables(parseVariables(flags), DEFINED);

test("a value takes its variable's type, and text stays as it is", () => {
  expect(typed("days=-7", "strict=TRUE", "code=007", "from=2024-02-29")).toEqual({
    days: -7,
    strict: true,
    code: "007",
    from: "2024-02-29",
  });
  expect([typed("code= a=b,'c' "), typed("code=")]).toEqual([{ code: " a=b,'c' " }, { code: "" }]);
});

test.each([
  [["dayz=1"], /no variable "dayz"/],
  [["__proto__=1"], /no variable/],
  [["days"], /not a name with a value/],
  [["days=1", "days=2"], /twice/],
  [["days="], /is a number/],
  [["days=1 OR true"], /is a number/],
  [["days=9007199254740993"], /15 digits/],
  [["strict=yes"], /true or false/],
  [["from=2026-02-30"], /is a date/],
])("%s is refused", (flags, message) => {
  expect(() => typed(...flags)).toThrow(
    expect.objectContaining({ exitCode: 2, message: expect.stringMatching(message) }),
  );
});

test("--resume keeps both options, and notebooks that would pass over them are not started", async () => {
  const { standIn, project, on, deploy } = await site({
    target: { warehouse_id: undefined },
    yaml: "vars: { days: 3 }",
  });
  const requests = [];
  standIn.execute = async ({ parameters }) => {
    const request = JSON.parse(parameters.overrides);
    requests.push(request);
    writeResult(standIn, parameters.run_id, {
      status: "failed",
      steps: [],
      vars: request.var_overrides,
      requeue: request.requeue,
    });
  };
  await deploy();
  await run(project.load(), { ...on, vars: { days: "9" }, requeue: true });
  await run(project.load(), { ...on, resume: true });
  expect(requests).toMatchObject(Array(2).fill({ var_overrides: { days: 9 }, requeue: true }));

  const path = standIn.file("_lakewright/demo/dev/live.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), run_options: undefined }));
  await expect(run(project.load(), { ...on, requeue: true })).rejects.toThrow(/does not know --requeue/);
  await expect(run(project.load(), { ...on, vars: { days: 1 } })).rejects.toThrow(/does not know --var/);
});

const withFreshness = (freshness) =>
  new TestProject({
    "models/formats/wire.yml": JSON.stringify({
      freshness,
      type: "json",
      parts: { one: { json: { records: "a" }, columns: { id: "int" } } },
    }),
    "models/exports/erp.yml": JSON.stringify({ freshness, url: "jdbc:derby:memory:erp", tables: ["APP.T"] }),
  });

test("freshness belongs to a format and not its parts, and changes no step's hash", () => {
  const [plain, watched] = [undefined, { warn: "26h" }].map((limits) => compileProject(withFreshness(limits).load()));
  expect(watched.map(({ hash }) => hash)).toEqual(plain.map(({ hash }) => hash));
  const declared = watched.filter(({ code }) => code.includes("FreshnessLimits(warn=93600)"));
  expect(declared.map(({ entity }) => entity.name).sort()).toEqual(["erp", "wire"]);
});

test.each([
  [{}, /needs a limit/],
  [{ warn: 26 }, /not a length of time/],
  [{ fail: "0d" }, /not a length of time/],
  [{ warn: "4d", fail: "3d" }, /longer than fail/],
])("freshness: %j is refused", (limits, message) => {
  expect(withFreshness(limits).faults()).toMatchObject(Array(2).fill({ message: expect.stringMatching(message) }));
});
