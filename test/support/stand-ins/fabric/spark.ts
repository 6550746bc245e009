/** Runs what was uploaded on the tests' engine: a classic session with ANSI off, as on Fabric. */
import { join } from "node:path";
import { Engine } from "../../../../src/platforms/local/engine.ts";
import { workspaceNames } from "../engine.ts";
import { fileFaults } from "../file-faults.ts";
import { ofType } from "./item-routes.ts";

export const engine = () => Engine.find(process.env.LAKEWRIGHT_ENGINE);
export const homeOf = (state, lakehouse) => join(state.root, lakehouse.id, "Tables");

function habitsOf(state, lakehouse) {
  const inLakehouse = (path) => join(state.root, lakehouse.id, path);
  const shortcuts = [...lakehouse.shortcuts].map(([path, { target }]) => [
    inLakehouse(path),
    state.connections.get(target.adlsGen2.connectionId).mayDelete ?? true,
  ]);
  const places = { files: inLakehouse("Files"), cache: inLakehouse("mount"), shortcuts: Object.fromEntries(shortcuts) };
  return {
    file: join(import.meta.dirname, "habits.py"),
    options: { ...state.habits, ...places, token: state.notebookToken },
  };
}

async function execute(state, lakehouse, execution) {
  if (!lakehouse) throw new Error("No default lakehouse is attached, so table names do not resolve.");
  const prefix = `abfss://${state.workspace.id}@${new URL(state.onelake).host}/${lakehouse.id}/Files`;
  const files = join(state.root, lakehouse.id, "Files");
  const paths = { [prefix]: files, "/lakehouse/default/Files": files };
  const { failure, exit_value } = await (await engine()).execute({
    ...{ home: homeOf(state, lakehouse), platform: "fabric", secrets: state.secrets },
    spark_settings: { "spark.sql.ansi.enabled": "false" },
    plugins: [
      workspaceNames({ catalogs: [lakehouse.displayName], paths }),
      habitsOf(state, lakehouse),
      fileFaults(state.fileFaults),
      ...state.plugins,
    ],
    ...execution,
  });
  if (failure) throw new Error(failure);
  return exit_value;
}

export function executeNotebook(state, { id, notebook, lakehouse, parameters }) {
  const notebooks = Object.fromEntries(
    ofType(state, "Notebook").map(({ displayName, source }) => [displayName, source]),
  );
  return execute(state, lakehouse, { id, notebooks, entry: notebook, parameters });
}

/** Gives what the statement printed. */
export function executeStatement(state, lakehouse, code) {
  const statement = [
    "# Fabric notebook source",
    `# PARAMETERS CELL ${"*".repeat(20)}`,
    "code = ''",
    `# CELL ${"*".repeat(20)}`,
    "printed = []",
    "exec(code, {'spark': spark, 'print': printed.append})",
    "notebookutils.notebook.exit('\\n'.join(printed))",
  ].join("\n");
  return execute(state, lakehouse, { notebooks: { statement }, entry: "statement", parameters: { code } });
}

export const interrupt = async ({ id }) => (await engine()).call("/interrupt", { id });
