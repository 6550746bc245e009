import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findPlainPython } from "../../../src/platforms/local/prerequisites.ts";
import { compilePattern, formatFor } from "../../../src/project/formats/landing.ts";
import { REPOSITORY } from "../../support/project.ts";

const CASES = [
  ["landing/order*", "landing/ORDER 1.csv", {}],
  ["landing/order*", "Landing/order.csv", null],
  ["landing/order*", "landing/order/1.csv", null],
  ["landing/a.csv", "landing/a.csv.GZ", {}],
  ["landing/a.csv", "landing/a-csv", null],
  ["landing/a (1)+[x]^$|-#.csv", "landing/a (1)+[x]^$|-#.csv", {}],
  ["landing/a{.csv", "landing/a{.csv", {}],
  ["landing/größe😀?.csv", "landing/GRÖßE😀😀.csv", {}],
  ["landing/a*", "landing/a\nb", {}],
  ["landing/s/{site}/**/{day}.csv", "landing/s/Ayr/x/y/1.2.csv.gz", { site: "Ayr", day: "1.2" }],
  ["landing/s/{site}/**/{day}.csv", "landing/s/1.csv", null],
];

const PROGRAM = `
import json, sys
from runtime.intake.definition import LandingPattern
print(json.dumps([LandingPattern("", **pattern).match(path) for pattern, path in json.load(sys.stdin.buffer)]))`;

test("the command line and a notebook match the same files by a compiled pattern", () => {
  const input = JSON.stringify(CASES.map(([files, path]) => [compilePattern(files), path]));
  const options = { input, cwd: join(REPOSITORY, "templates"), encoding: "utf8" };
  const inNotebook = JSON.parse(execFileSync(findPlainPython("this test"), ["-B", "-c", PROGRAM], options));
  expect(inNotebook).toEqual(CASES.map(([, , columns]) => columns));
  const taken = CASES.map(([files, path]) => formatFor([{ kind: "format", files }], path) !== undefined);
  expect(taken).toEqual(CASES.map(([, , columns]) => columns !== null));
});
