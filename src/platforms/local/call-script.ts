import { LakewrightError } from "../../errors.ts";
import type { Engine } from "./engine.ts";
import { DEFAULT_RENDERING } from "./imitations.ts";

export interface ScriptCall {
  script: string;
  /** A function of the script. It takes a session and the argument, and returns text. */
  name: string;
  argument: string;
}

/** Runs Python on the engine, with a session on the catalog in `home`. */
export async function callScript(
  engine: Engine,
  home: string,
  { script, name, argument }: ScriptCall,
): Promise<string> {
  const ending = `dbutils.notebook.exit(${name}(spark, dbutils.widgets.get("argument")))`;
  const { exit_value, failure } = await engine.execute({
    home,
    platform: DEFAULT_RENDERING,
    notebooks: { [name]: `# Databricks notebook source\n${script}\n${ending}\n` },
    entry: name,
    parameters: { argument },
  });
  if (exit_value === null) throw new LakewrightError(`the local engine failed in ${name}: ${failure}`);
  return exit_value;
}
