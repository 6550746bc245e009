import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { expect, test } from "vitest";
import { addCommand } from "../../src/cli/command.ts";
import { TestProject } from "../support/project.ts";

const COMMANDS = join(import.meta.dirname, "../../src/cli/commands");

test("the help of every command and subcommand has an example of it", async () => {
  let help = "";
  const program = new Command("lakewright").configureOutput({ writeOut: (text) => (help += text) });
  for (const file of readdirSync(COMMANDS))
    addCommand(program, file.replace(/\.ts$/, ""), (await import(join(COMMANDS, file))).default);

  const check = (command, line) => {
    help = "";
    command.outputHelp();
    expect(help.split("\nExamples:\n")[1], line).toContain(line);
    for (const inner of command.commands) check(inner, `${line} ${inner.name()}`);
  };
  for (const command of program.commands) check(command, `lakewright ${command.name()}`);
});

test("the list of commands fits on one screen", async () => {
  const lines = (await new TestProject().cli(["--help"])).stdout.trimEnd().split("\n");
  expect(lines.length).toBeLessThanOrEqual(48);
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
});
