import { type Command, Option } from "commander";
import { UsageError } from "../../errors.ts";
import { FILE_TYPE_NAMES } from "../../project/formats/file-types/index.ts";
import type { DbtOptions } from "../../scaffold/dbt/dbt-target.ts";
import type { Draft, Proposal } from "../../scaffold/proposal.ts";
import type { ExportOptions } from "../../scaffold/propose-export.ts";
import type { FormatOptions } from "../../scaffold/propose-format.ts";
import type { ModelOptions } from "../../scaffold/propose-model.ts";
import { addCommand, type CommandSpec, type Context, contextOf } from "../command.ts";
import { print, printable, printJson } from "../output.ts";

const NAME_OPTION = ["--name <name>", "the new entity's name"] as const;
const columns = (text: string) => text.split(",").map((name) => name.trim());

/** Writes what `propose` gives, and says what is left to do. */
async function add(command: Command, propose: (draft: Draft, context: Context) => Promise<Proposal>): Promise<void> {
  const context = contextOf(command);
  const { applyProposal, openDraft } = await import("../../scaffold/proposal.ts");
  const { formatDiagnostic } = await import("../../project/diagnostics.ts");
  const draft = openDraft(context.folder);
  const added = applyProposal(draft.root, await propose(draft, context));
  if (context.json) return printJson(added);
  const { written, notes, diagnostics, next } = added;
  const lines = [...written.map((path) => `Wrote ${path}`), ...notes];
  if (diagnostics.length > 0) lines.push("", "Still to mend:", ...diagnostics.map(formatDiagnostic));
  if (written.length > 0)
    lines.push("", "Next:", ...["Check any lines marked REVIEW", ...next].map((step) => `  ${step}`));
  print(printable(lines.join("\n")));
}

const format: CommandSpec = {
  group: "Define:",
  summary: "Propose a format from a sample file",
  examples: [
    ["lakewright add format files/landing/product.csv", "Propose the columns' types and a likely key"],
    ["lakewright add format old.txt --name rate --no-header --encoding windows-1252", "A file with no header"],
  ],
  define: (command) =>
    command
      .argument("<file>", "the sample; its first 4 MB are read")
      .option(...NAME_OPTION)
      .addOption(
        new Option("--type <type>", "the file's type (default: by its extension, or csv)").choices(FILE_TYPE_NAMES),
      )
      .option("--delimiter <character>", "the separator (default: whichever of , ; tab | fits the rows)")
      .option("--encoding <name>", "how bytes become text (default: utf-8)")
      .option("--no-header", "the first line is a row")
      .action((file: string, options: FormatOptions) =>
        add(command, async (draft, { on }) =>
          (await import("../../scaffold/propose-format.ts")).proposeFormat(draft, file, { ...options, say: on.say }),
        ),
      ),
};

const database: CommandSpec = {
  group: "Define:",
  summary: "Propose an export that lists a database's tables with their keys",
  examples: [
    [
      "lakewright add export jdbc:postgresql://localhost/erp --user reader --password-secret erp",
      "Sign in with the password in LAKEWRIGHT_SECRET_ERP, and write erp.yml",
    ],
  ],
  define: (command) =>
    command
      .argument("<url>", "a JDBC URL, without a password")
      .option(...NAME_OPTION)
      .option("--user <login>", "the login")
      .option("--password-secret <name>", "the secret that holds its password; here, LAKEWRIGHT_SECRET_<NAME>")
      .option("--driver <class>", "the JDBC driver (default: the usual one for the URL)")
      .option("--seed <file>", "for jdbc:derby:memory: a SQL script under the files root that fills it")
      .action((url: string, options: ExportOptions) =>
        add(command, async (draft, { on }) =>
          (await import("../../scaffold/propose-export.ts")).proposeExport(draft, url, { ...options, ...on }),
        ),
      ),
};

function model(kind: "dimension" | "fact", examples: CommandSpec["examples"]): CommandSpec {
  return {
    group: "Define:",
    summary: `Propose a ${kind} and its stage from an existing table`,
    examples,
    define(command) {
      command
        .argument("<table>", "schema.table, or the entity that writes it")
        .option(...NAME_OPTION)
        .option("--keys <a,b>", "the columns that identify a row (default: the table's own)", columns);
      if (kind === "dimension") command.option("--history <a,b>", "keep a version when these change; or all", columns);
      command.action((table: string, options: ModelOptions) =>
        add(command, async (draft, { on }) => {
          const { findTable } = await import("../../scaffold/existing-table.ts");
          const { proposeDimension, proposeFact } = await import("../../scaffold/propose-model.ts");
          return (kind === "fact" ? proposeFact : proposeDimension)(draft, await findTable(draft, table, on), options);
        }),
      );
    },
  };
}

const dimension = model("dimension", [
  ["lakewright add dimension silver.product --history price", "Write dim_product, with a version for each price"],
  ["lakewright add dimension erp.store --keys store_id -t dev", "Start from a table in the dev workspace"],
]);

const fact = model("fact", [
  ["lakewright add fact silver.orders --name fact_sale", "Write fact_sale, with lookups where dimensions' keys fit"],
]);

const stage: CommandSpec = {
  group: "Define:",
  summary: "Start a PySpark notebook as an entity's stage",
  examples: [
    ["lakewright add stage dim_region", "Write dim_region.py beside its definition"],
    ["lakewright add stage churn --kind table", "Start a new table whose stage is a notebook"],
  ],
  define: (command) =>
    command
      .argument("<entity>", "a table, dimension or fact that has no stage")
      .addOption(new Option("--kind <kind>", "also write a definition").choices(["table", "dimension", "fact"]))
      .action((name: string, { kind }: { kind?: string }) =>
        add(command, async (draft) =>
          (await import("../../scaffold/propose-stage.ts")).proposeStage(draft, name, kind),
        ),
      ),
};

async function addFrom(command: Command, from: string, flags: AdoptFlags & DbtOptions): Promise<void> {
  const { isDbtProject } = await import("../../scaffold/dbt/dbt-project.ts");
  const isDbt = isDbtProject(from);
  const misplaced = isDbt ? (flags.key ?? flags.load) : (flags.schema ?? flags.adapter ?? flags.dbtTarget);
  if (misplaced !== undefined) {
    throw isDbt
      ? new UsageError("--key and --load are not for a dbt project", "Its models' configs give both.")
      : new UsageError(
          `there is no dbt_project.yml in ${from}`,
          "Name a dbt project, or leave out the options for one.",
        );
  }
  if (!isDbt) return add(command, (draft) => adoptFolder(draft, from, flags));
  const { folder, json } = contextOf(command);
  const { convertDbt } = await import("../../scaffold/dbt/convert.ts");
  const { showConversion } = await import("../show-conversion.ts");
  const conversion = await convertDbt(folder, from, flags);
  return json ? printJson(conversion) : print(printable(showConversion(conversion)));
}

interface AdoptFlags {
  from?: string;
  key?: string[];
  load?: string[];
  adopt?: boolean;
}

async function adoptFolder(
  draft: Draft,
  folder: string,
  { key = [], load = [], adopt }: AdoptFlags,
): Promise<Proposal> {
  const { proposeAdoption } = await import("../../scaffold/adopt-folder.ts");
  const { answersFromFlags, openQuestions } = await import("../../scaffold/ask-load.ts");
  const answers = answersFromFlags(key, load);
  const questions = process.stdin.isTTY ? openQuestions(process.stdin, process.stderr) : undefined;
  return proposeAdoption(draft, folder, { answers, adopt, ask: questions?.ask }).finally(() => questions?.close());
}

export default {
  group: "Define:",
  summary: "Write a definition from a file, a database, a table, stages or dbt",
  examples: [
    ["lakewright add format files/landing/product.csv", "Propose a format from a sample"],
    ["lakewright add dimension silver.product", "Start a dimension from a table"],
    ["lakewright add --from ../DmBuild", "Adopt Dimensions/ and Facts/, asking for each stage's keys or load"],
    ["lakewright add --from ../DmBuild --key DimAccount=AccountKey --load FactLog=append", "Answer in advance"],
    ["lakewright -C lake add --from jaffle_shop --schema analytics", "Convert a dbt project into a new one"],
  ],
  define(command) {
    command
      .option("--from <folder>", "convert a dbt project, or adopt the stage files under Dimensions, Facts and Tables")
      .option("--key <name=a,b...>", "with --from: a stage's key columns")
      .option("--load <name=mode...>", "with --from: append or replace, for a stage without keys")
      .option("--adopt", "with --from: the tables exist already, and Lakewright may write them")
      .option("--schema <name>", "with --from a dbt project: its target's schema (default: the profile's)")
      .option(
        "--adapter <name>",
        "with --from a dbt project: databricks, spark or fabricspark (default: the profile's)",
      )
      .option("--dbt-target <name>", "with --from a dbt project: the target to convert it for")
      .action(({ from, ...flags }: AdoptFlags & DbtOptions) =>
        from === undefined ? command.help({ error: true }) : addFrom(command, from, flags),
      );
    for (const [name, spec] of Object.entries({ format, export: database, dimension, fact, stage }))
      addCommand(command, name, spec);
  },
} satisfies CommandSpec;
