/** What every command shares. A command's file imports anything heavy inside its action. */
import { type Command, Help, InvalidArgumentError } from "commander";
import { DEFAULT_TARGET } from "../project/default-target.ts";
import type { Project } from "../project/load-project.ts";
import { say } from "./output.ts";

export const GROUPS = ["Define:", "Run:", "Release:", "Look:"] as const;

export interface CommandSpec {
  group: (typeof GROUPS)[number];
  summary: string;
  /** Each is a command line, and what it does. */
  examples: [string, string][];
  /** Adds arguments, options and the action. */
  define(command: Command): unknown;
}

export function sharedOptions(program: Command): Command {
  return program
    .option("-C, --project <folder>", "the project's folder", ".")
    .option("-t, --target <name>", "a target of lakewright.yml", DEFAULT_TARGET)
    .option("--json", "print only one JSON value on standard output");
}

export function addCommand(parent: Command, name: string, spec: CommandSpec): void {
  const examples = spec.examples.map(([line, effect]) => `  # ${effect}\n  ${line}`).join("\n\n");
  spec.define(
    parent
      .command(name)
      .description(spec.summary)
      .helpGroup(spec.group)
      .addHelpText("after", `\nExamples:\n${examples}`),
  );
}

/** A line for each, so that the help fits on one screen. It comes after the commands, which would inherit it. */
export function listCommandsBriefly(program: Command): void {
  const longest = Math.max(...program.commands.map((command) => command.name().length));
  program.configureHelp({
    subcommandTerm: (command) => command.name(),
    visibleCommands: (command) => [...command.commands],
    formatItem: (term, width, text, help) =>
      Help.prototype.formatItem.call(help, term, term.startsWith("-") ? width : longest, text, help),
  });
  program.addHelpText("after", "\n`lakewright <command> --help` gives a command's arguments and examples.");
}

export interface Context {
  folder: string;
  json: boolean;
  /** To spread into a verb's options. */
  on: { target: string; say: typeof say };
  load(): Promise<Project>;
  /** What `load` last gave. */
  loaded?: Project;
}

export function contextOf(command: Command): Context {
  const { project, target, json } = command.optsWithGlobals<{ project: string; target: string; json?: boolean }>();
  const context: Context = {
    folder: project,
    json: json ?? false,
    on: { target, say },
    async load() {
      context.loaded = (await import("../project/load-project.ts")).loadProject(project);
      return context.loaded;
    },
  };
  return context;
}

export function positiveNumber(text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new InvalidArgumentError("It must be a number above zero.");
  return value;
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("It must be a whole number above zero.");
  return Number(text);
}

/** Aborts at the first Ctrl-C or termination, so that work can be cancelled in good order. A second ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const stop = () => (controller.signal.aborted ? process.exit(130) : controller.abort());
  process.on("SIGINT", stop).on("SIGTERM", stop);
  return controller.signal;
}
