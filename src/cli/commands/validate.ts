import type { Diagnostic } from "../../project/diagnostics.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, contextOf } from "../command.ts";
import { print, printable, printJson } from "../output.ts";

export default {
  group: "Define:",
  summary: "Report every fault in the definitions, offline",
  examples: [
    ["lakewright validate", "Check the project in this folder"],
    ["lakewright validate --deep", "Also have Spark check every stage's columns, with no data"],
    ["lakewright validate --json", "List the faults for an editor or a script"],
  ],
  define: (command) =>
    command
      .option("--deep", "have the local Spark analyse each stage against the columns of its inputs")
      .action(async ({ deep }: { deep?: boolean }) => {
        const { json, on, load } = contextOf(command);
        const { DefinitionError, formatDiagnostic } = await import("../../project/diagnostics.ts");
        const show = (diagnostics: Diagnostic[], more: object, lines: string[], allWell = "") => {
          const valid = diagnostics.length === 0;
          const verdict = valid ? allWell : `${plural(diagnostics.length, "fault")}.`;
          const above = [...diagnostics.map(formatDiagnostic), ...lines];
          if (json) printJson({ valid, ...more, diagnostics });
          else print(printable([...above, ...(above.length > 0 ? [""] : []), verdict].join("\n")));
          if (!valid) process.exitCode = 2;
        };
        try {
          const project = await load();
          (await import("../../verify/scenarios/read.ts")).readScenarios(project);
          const entities = project.entities.length;
          const allWell = `No faults in ${plural(entities, "entity", "entities")}.`;
          const warnings = (await import("../../verify/platform-limits.ts")).platformLimits(project);
          const found = { entities, ...(warnings.length > 0 && { warnings }) };
          const limits = warnings.map(({ target, message, hint }) => `warning: ${target}: ${message}\n  ${hint}`);
          if (!deep) return show([], found, limits, allWell);
          const { validateDeep } = await import("../../verify/deep/validate-deep.ts");
          const { diagnostics, analysed, unchecked } = await validateDeep(project, on);
          const passedOver = unchecked.map(({ name, reason }) => `not analysed: ${name}: ${reason}`);
          const reach = `Spark analysed ${analysed.length} of ${plural(analysed.length + unchecked.length, "stage")}.`;
          show(diagnostics, { ...found, analysed, unchecked }, [...limits, ...passedOver], `${allWell} ${reach}`);
        } catch (error) {
          if (!(error instanceof DefinitionError)) throw error;
          show(error.diagnostics, {}, []);
        }
      }),
} satisfies CommandSpec;
