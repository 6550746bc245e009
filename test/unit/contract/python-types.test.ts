import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { z } from "zod";
import { pythonPackage } from "../../../scripts/contract/python-package.mjs";
import { REPOSITORY } from "../../support/project.ts";

const pythonOf = (exported) =>
  pythonPackage([{ name: "sample", summary: "A sample.", exported: Object.entries(exported) }]).get("sample.py");

test("templates/runtime/contract is what src/contract gives", () => {
  const checked = spawnSync(process.execPath, ["scripts/contract.mjs", "--check"], {
    cwd: REPOSITORY,
    encoding: "utf8",
  });
  expect(checked).toMatchObject({ status: 0, stderr: "" });
});

test("Python sees which keys are optional, and their types", () => {
  const Count = z.int().nullable();
  const Sample = z.strictObject({
    count: Count.describe("Known by its name."),
    pair: z.tuple([z.string().nullable(), z.number()]),
    from: z.enum(["here", "there"]).optional(),
  });
  const show = "print(sorted(Sample.__optional_keys__), dict(sorted(Sample.__annotations__.items())))";
  const { stdout, stderr } = spawnSync("python3", ["-c", pythonOf({ Count, Sample }) + show], { encoding: "utf8" });
  expect(stderr + stdout).toBe(
    "['from'] {'count': int | None, 'from': typing.Literal['here', 'there'], 'pair': list[str | float | None]}\n",
  );
});

test("a schema that JSON cannot carry is refused", () => {
  expect(() => pythonOf({ Sample: z.strictObject({ at: z.date() }) })).toThrow("SampleAt: there is no Python type");
});
