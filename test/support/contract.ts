/** Holds what the real runtime writes to the schemas in src/contract. Each function throws on a key that they lack. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { ACTIONS } from "../../src/contract/actions.ts";
import * as journals from "../../src/contract/journals.ts";
import * as ledger from "../../src/contract/ledger.ts";
import { RunResult } from "../../src/contract/results.ts";
import { AfterJournal, GivenByLakewright } from "../../src/contract/serving.ts";
import { LiveDeployment, LockFile, TableShapes } from "../../src/contract/state.ts";

function requireFit(schema, value, what) {
  const { error } = schema.safeParse(value);
  if (error) throw new Error(`${what} breaks the contract:\n${z.prettifyError(error)}`);
}

export function checkResult(result) {
  requireFit(RunResult, result, `the result of run ${result.run}`);
  const output = ACTIONS[result.action.replace(/ preview$/, "")]?.output ?? z.null();
  for (const step of result.steps) requireFit(output.nullable(), step.output, `the output of ${step.name}`);
  return result;
}

const journalOf = (value) => journals.JournalFile.extend({ value });

const stepJournal = z.union([
  journals.StepJournal.extend(journals.ExportJournal.shape),
  journals.StepJournal.extend({
    ...ledger.FormatLedger.shape,
    ...ledger.Format1Ledger.shape,
    pending: ledger.PendingDelivery.extend(ledger.Format1Delivery.shape).optional(),
  }),
]);

const STATE_FILES = [
  [/^live\.json$/, LiveDeployment],
  [/^columns\.json$/, TableShapes],
  [/^lease\//, LockFile],
  [/^open_runs\./, journalOf(journals.OpenRuns)],
  [/^memory\./, journalOf(journals.RunMemory)],
  [/^given\./, journalOf(GivenByLakewright)],
  [/^after\./, journalOf(AfterJournal)],
  [/^last_keys\./, journalOf(journals.LastKeys)],
  [/^steps\/.*-files\//, ledger.LoadedFilesPage],
  [/^steps\//, journalOf(stepJournal)],
];

/** Gives the paths that it checked. */
export function checkStateFolder(folder) {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".json"));
  return paths.filter((path) => {
    const read = () => JSON.parse(readFileSync(join(folder, path), "utf8"));
    if (path.startsWith("runs/")) return checkResult(read());
    const schema = STATE_FILES.find(([pattern]) => pattern.test(path))?.[1];
    if (schema) requireFit(schema, read(), path);
    return schema;
  });
}
