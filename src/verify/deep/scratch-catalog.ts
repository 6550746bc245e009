/** A catalog of empty views on the local engine, apart from the project's tables, in which Spark analyses queries. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LakewrightError } from "../../errors.ts";
import { sqlName } from "../../generator/stage-sql.ts";
import { callScript } from "../../platforms/local/call-script.ts";
import type { Engine } from "../../platforms/local/engine.ts";
import type { QueryResult } from "../../platforms/workspace.ts";

export type Column = QueryResult["columns"][number];

/** Spark's complaint, or else the columns. */
export type Analysis = { columns: Column[]; error?: undefined } | { error: string };

/** A query with these columns and no input. */
export function emptyRows(columns: Column[]): string {
  return `SELECT ${columns.map(({ name, type }) => `CAST(NULL AS ${type}) AS ${sqlName(name)}`).join(", ")}`;
}

export class ScratchCatalog {
  readonly #engine: Engine;
  readonly #home = mkdtempSync(join(tmpdir(), "lakewright-deep-"));
  readonly #schemas = new Map<string, Promise<unknown>>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** False where it cannot be done: the table is in another catalog, or has a type that SQL cannot spell. */
  async define(table: string, columns: Column[]): Promise<boolean> {
    const parts = table.split(".");
    if (parts.length > 2) return false;
    const schema = sqlName(parts.at(-2) ?? "default");
    if (!this.#schemas.has(schema)) this.#schemas.set(schema, this.#ask(`CREATE SCHEMA IF NOT EXISTS ${schema}`));
    await this.#schemas.get(schema);
    return (
      typeof (await this.#ask(`CREATE OR REPLACE VIEW ${sqlName(...parts)} AS ${emptyRows(columns)}`)) !== "string"
    );
  }

  /** Runs nothing. In an error, the query's first line is line 2. `home` asks another catalog instead. */
  async analyse(sql: string, home = this.#home): Promise<Analysis> {
    const answer = await this.#ask(`DESCRIBE QUERY\n${sql}`, home);
    if (typeof answer === "string") return { error: answer };
    return { columns: answer.rows.map(([name, type]) => ({ name: String(name), type: String(type) })) };
  }

  /** Calls a function of a Python script with a session on this catalog and `argument`, for the text that it returns. */
  call(script: string, name: string, argument: string): Promise<string> {
    return callScript(this.#engine, this.#home, { script, name, argument });
  }

  close(): void {
    rmSync(this.#home, { recursive: true, force: true });
  }

  async #ask(sql: string, home = this.#home): Promise<QueryResult | string> {
    try {
      return await this.#engine.call<QueryResult>("/query", { home, sql, limit: 100_000 });
    } catch (error) {
      // Spark's own errors come without a hint; one with a hint says that the engine has stopped.
      if (error instanceof LakewrightError && !error.hint) return error.message;
      throw error;
    }
  }
}
