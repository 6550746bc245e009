/** The upgrade tests pass when they find no loss, so each sort of loss must be shown to be found. */
import { Command, Option } from "commander";
import { expect, test } from "vitest";
import { z } from "zod";
import { lostFromJson } from "../../support/release.ts";
import { lostFromHelp, lostFromSchema } from "./losses.ts";

test("JSON may gain keys and fill a null, and may not lose a key or a type", () => {
  const before = { n: 1, error: null, steps: [{ name: "a" }, { name: "b", rows: 2 }] };
  expect(lostFromJson(before, { n: 2, error: "x", more: 1, steps: [{ name: "c", rows: 0 }] })).toEqual([]);
  expect(lostFromJson(before, { n: "1", steps: [{ name: null }] })).toEqual([
    "$.n was number, and is string",
    "$.error is gone",
    "$.steps[].name was string, and is null",
    "$.steps[].rows is gone",
  ]);
});

test("help may gain, and may not lose a command, a flag, a choice or an argument", () => {
  const help = ({
    commands = ["start"],
    flag = "-s, --select <name...>",
    choices = ["a", "b"],
    usage = "[run...]",
  }) => {
    const program = new Command("x").arguments(usage).option(flag, "some text ".repeat(20));
    program.addOption(new Option("--ci <system>", "more text ".repeat(4)).choices(choices));
    for (const name of commands) program.command(name).helpGroup("Run:");
    return program.helpInformation();
  };
  const lost = (changes) => lostFromHelp(help({}), help(changes));
  expect(lost({ commands: ["start", "stop"], flag: "-s, --select <other...>", choices: ["a", "b", "c"] })).toEqual([]);
  expect(lost({ commands: ["begin"] })).toEqual(["start"]);
  expect(lost({ flag: "--select <name...>" })).toEqual(["-s <value...>"]);
  expect(lost({ flag: "-s, --select <name>" })).toEqual(["-s <value...>", "--select <value...>"]);
  expect(lost({ choices: ["a"] })).toEqual(['--ci "b"']);
  expect(lost({ usage: "<run>" })).toEqual(["needs more arguments", "takes fewer arguments"]);
});

test("a schema may widen, and may not narrow", () => {
  const column = (shape) => z.record(z.string(), z.union([z.string(), z.strictObject(shape)]));
  const shape = {
    load: z.enum(["merge", "append"]).optional(),
    keys: z.array(z.string()).max(5),
    columns: column({ type: z.string(), min: z.int().optional() }),
  };
  const schema = (changes) => z.toJSONSchema(z.strictObject({ ...shape, ...changes }), { io: "input" });
  const lost = (changes) => lostFromSchema(schema({}), schema(changes));
  expect(lost({ load: z.union([z.int(), z.string()]).optional(), more: z.int().optional() })).toEqual([]);
  expect(lost({ load: z.enum(["merge"]) })).toEqual(["$.load is required", "$.load refuses append"]);
  expect(lost({ keys: z.array(z.int()).max(4) })).toEqual([
    "$.keys has a tighter maxItems",
    "$.keys[] takes no string",
  ]);
  expect(lost({ columns: column({ type: z.string() }) })).toEqual(["$.columns.*.min is gone"]);
});
