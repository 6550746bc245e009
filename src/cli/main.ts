#!/usr/bin/env node
/** The bin. Each file in commands/ is the command of its name, and only the one that is asked for is loaded. */
import { readdirSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { LakewrightError } from "../errors.ts";
import { packageVersion } from "../package.ts";
import { addCommand, type CommandSpec, GROUPS, listCommandsBriefly, sharedOptions } from "./command.ts";
import { printFailureJson, sayFailure } from "./output.ts";

const program = sharedOptions(new Command("lakewright"))
  .description(
    "Builds checked Delta tables from short definitions: on a laptop, on Databricks and on Microsoft Fabric.",
  )
  .version(packageVersion())
  .configureHelp({ showGlobalOptions: true })
  .showSuggestionAfterError()
  .exitOverride();

const folder = new URL("./commands/", import.meta.url);
const names = readdirSync(folder).map((file) => file.replace(/\.js$/, ""));
const asked = process.argv
  .slice(2)
  .find((word, index, words) => !word.startsWith("-") && !/^(-[Ct]|--project|--target)$/.test(words[index - 1] ?? ""));
const wanted = asked && names.includes(asked) ? [asked] : names;
const specs = await Promise.all(
  wanted.map(async (name) => [name, (await import(`${folder}${name}.js`)).default] as [string, CommandSpec]),
);
for (const [name, spec] of specs.sort(([, a], [, b]) => GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group)))
  addCommand(program, name, spec);
listCommandsBriefly(program);

// A reader that stops early, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? undefined : 1));
try {
  await program.parseAsync();
} catch (error) {
  const json = process.argv.includes("--json");
  if (!(error instanceof CommanderError)) {
    sayFailure(error);
    if (json) printFailureJson(error);
    process.exitCode = error instanceof LakewrightError ? error.exitCode : 1;
  } else if (error.exitCode !== 0) {
    if (json) process.stdout.write(`${JSON.stringify({ error: error.message.replace(/^error: /, ""), hint: null })}\n`);
    process.exitCode = 2;
  }
}
