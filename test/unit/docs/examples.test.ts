/**
 * Every example of the manual is checked by its kind. test/spark/onboarding/ runs the tutorial and analyses the SQL,
 * and test/unit/report/types.test.ts compiles the TypeScript.
 */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { describe, expect, test } from "vitest";
import { addCommand, sharedOptions } from "../../../src/cli/command.ts";
import { renderFiles } from "../../../src/generator/render.ts";
import { isDefinition, PAGES, projectsOf } from "../../support/docs.ts";
import { REPOSITORY } from "../../support/project.ts";

const COMMANDS = join(REPOSITORY, "src/cli/commands");
const specs = await Promise.all(
  readdirSync(COMMANDS).map(async (file) => [file.replace(/\.ts$/, ""), (await import(join(COMMANDS, file))).default]),
);
const { scripts } = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));

/** Throws where the command line would refuse the words. Nothing is done. */
function parseCommand(line) {
  const program = sharedOptions(new Command("lakewright")).exitOverride();
  program.configureOutput({ writeOut() {}, writeErr() {} });
  for (const [name, spec] of specs) addCommand(program, name, spec);
  const disarm = (command) => command.action(() => {}).commands.map(disarm);
  program.commands.map(disarm);
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g).map((word) => word.replace(/^(["'])(.*)\1$/s, "$2"));
  const end = words.findIndex((word) => /^(#|\||&&|>)/.test(word));
  if (!words.includes("--help")) program.parse(words.slice(1, end < 0 ? undefined : end), { from: "user" });
}

describe.each(PAGES)("$path", (page) => {
  const written = (...languages) => page.blocks.filter(({ language }) => languages.includes(language));

  test("its definitions name their files, and are valid", () => {
    const others = written("sh", "console", "json", "ts", "text");
    expect(page.blocks.filter((block) => !others.includes(block) && !(isDefinition(block) && block.file))).toEqual([]);
    let last: unknown;
    for (const { project, section } of projectsOf(page)) {
      expect(project.faults(), section).toEqual([]);
      last = project;
    }
    const notebooks = last ? [...renderFiles(last.load()).values()].join("\n") : "";
    for (const { code } of page.blocks.filter(({ file }) => file === "rendered"))
      for (const part of code.split(/^ *(?:# )?…\n/m)) expect(notebooks).toContain(part);
  });

  test("its commands and its JSON parse", () => {
    const typed = written("sh", "console").map(({ code }) => code.replaceAll("\\\n", " "));
    for (const [, line] of typed.join("").matchAll(/^(?:\$ )?(lakewright .*)/gm))
      expect(() => parseCommand(line), line).not.toThrow();
    for (const [, script] of page.text.matchAll(/npm run (?:-s )?([\w:]+)/g)) expect(scripts).toHaveProperty([script]);
    for (const { code } of written("json")) expect(() => JSON.parse(code), code).not.toThrow();
  });
});
