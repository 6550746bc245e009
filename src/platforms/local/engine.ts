/** A running engine, found through its home folder. engine/lakewright_engine/server.py is the other side. */
import { readFile } from "node:fs/promises";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { LakewrightError, messageOf } from "../../errors.ts";
import type { Imitated } from "./imitations.ts";

export interface EngineInfo {
  id: string;
  pid: number;
  spark: string;
  /** Null for an engine that stops with the command that started it. */
  idle_seconds: number | null;
}

/** Mirrors `Execution` in engine/lakewright_engine/executor.py. */
export interface Execution {
  home: string;
  platform: Imitated;
  notebooks: Record<string, string>;
  entry: string;
  parameters?: Record<string, string>;
  secrets?: Record<string, string>;
  spark_settings?: Record<string, string>;
  jars?: string[];
  id?: string;
  plugins?: { file: string; options?: unknown }[];
}

export interface Executed {
  exit_value: string | null;
  failure: string | null;
  trace: string | null;
  output: string;
}

interface Address {
  port: number;
  token: string;
}

export class Engine {
  readonly home: string;
  readonly info: EngineInfo;
  readonly #address: Address;

  private constructor(home: string, address: Address, info: EngineInfo) {
    this.home = home;
    this.#address = address;
    this.info = info;
  }

  static async find(home: string): Promise<Engine | undefined> {
    try {
      const address = JSON.parse(await readFile(join(home, "engine.json"), "utf8"));
      return new Engine(home, address, await post(address, "/ping", {}, AbortSignal.timeout(30_000)));
    } catch {
      return undefined;
    }
  }

  execute(execution: Execution): Promise<Executed> {
    return this.call("/execute", execution);
  }

  async call<T>(route: "/execute" | "/query" | "/interrupt" | "/keep" | "/stop", body: object): Promise<T> {
    const reply = await post<T & { error?: string }>(this.#address, route, body).catch((error) => {
      const hint = `Run again: nothing is lost. Its log is ${join(this.home, "engine.log")}.`;
      throw new LakewrightError(`the local engine stopped (${messageOf(error)})`, hint);
    });
    if (reply.error === undefined) return reply;
    throw new LakewrightError(reply.error.split(/\n\s*(?:at |JVM stacktrace)|;\n/, 1)[0]?.trim() ?? reply.error);
  }
}

/** Not fetch, which gives up on a reply that takes more than five minutes. */
function post<T>({ port, token }: Address, path: string, body: object, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const options = {
      host: "127.0.0.1",
      port,
      path,
      method: "POST",
      agent: false,
      headers: { authorization: `Bearer ${token}` },
    };
    request({ ...options, signal }, (reply) => resolve(json(reply) as Promise<T>))
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}
