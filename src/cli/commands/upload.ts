import { targetFlag } from "../../project/default-target.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { print, printable, printJson, say } from "../output.ts";

export default {
  group: "Run:",
  summary: "Put files in a target's landing place",
  examples: [
    ["lakewright upload customer_may.csv --format customer -t dev", "Land a file in the dev workspace"],
    ["lakewright upload *.csv --format price --into acme/2026-05-01", "Land files whose folders fill columns"],
  ],
  define: (command) =>
    command
      .argument("<file...>", "local files, sent in this order")
      .requiredOption("--format <name>", "the format that is to load them")
      .option("--into <folder>", "folders under the format's landing folder")
      .action(async (files: string[], flags: { format: string; into?: string }) => {
        const { json, load, on } = contextOf(command);
        const [project, { upload }] = await Promise.all([load(), import("../../run/upload.ts")]);
        const uploads = await upload(project, { ...flags, ...on, files, say: (line) => say(printable(line)) });
        if (json) return printJson(uploads);
        const next = `lakewright run -s ${flags.format}+${targetFlag(on.target)}`;
        print(`Uploaded ${plural(uploads.length, "file")} to ${on.target}.\nNext: \`${next}\``);
      }),
} satisfies CommandSpec;
