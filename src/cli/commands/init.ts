import { relative, resolve } from "node:path";
import { Option } from "commander";
import type { InitOptions, Started } from "../../scaffold/init.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { print, printable, printJson } from "../output.ts";

const EXAMPLE_STEPS = [
  "  lakewright run",
  "",
  "For a workspace, fill in a target in lakewright.yml (dev is on Databricks, prod on Fabric), then:",
  ...["doctor --live", "deploy", "upload samples/landing", "run"].map((command) => `  lakewright ${command} -t dev`),
];

function describe({ folder, isNew, written, kept, notes }: Started, { empty, ci }: InitOptions): string[] {
  const rest = [...kept.map((path) => `Kept your ${path}`), ...notes];
  if (!isNew && ci) return [...written.map((path) => `Wrote ${path}`), ...rest];
  if (!isNew) return ["There is a project here already, so only its editor schemas were refreshed.", ...rest];
  const path = relative(".", folder);
  const quoted = /^[\w./][\w./-]*$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  return [
    `Wrote ${empty ? "an empty" : "the example"} project in ${path || "this folder"} (${plural(written.length, "file")}).`,
    ...rest,
    "",
    "Next:",
    ...(path ? [`  cd ${quoted}`] : []),
    ...(empty ? ["  lakewright add format <sample file>"] : EXAMPLE_STEPS),
  ];
}

export default {
  group: "Define:",
  summary: "Start a project from a working example; your files are kept",
  examples: [
    ["lakewright init demo", "Write the example, with sample files to load, into demo/"],
    ["lakewright init --empty", "Start with no models, in this folder"],
    ["lakewright init --ci github", "Add a pipeline that checks, plans and deploys the project"],
  ],
  define: (command) =>
    command
      .argument("[folder]", "where to write it (default: this folder)")
      .option("--empty", "leave out the example")
      .addOption(
        new Option("--ci <system>", "also write a pipeline; in a project, only that").choices(["github", "azure"]),
      )
      .action(async (given: string | undefined, options: InitOptions) => {
        const { folder, json } = contextOf(command);
        const { init } = await import("../../scaffold/init.ts");
        const started = await init(resolve(folder, given ?? "."), options);
        if (json) printJson(started);
        else print(printable(describe(started, options).join("\n")));
      }),
} satisfies CommandSpec;
