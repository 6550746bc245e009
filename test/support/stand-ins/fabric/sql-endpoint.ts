/** What the lakehouse's SQL endpoint and Power BI see: only Delta tables, and only columns of the types that they know. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { ofType } from "./item-routes.ts";
import { onlyFields, operation, Refusal } from "./replies.ts";

const KNOWN_TYPE = /^(boolean|byte|short|integer|long|float|double|decimal\(.*|date|timestamp|string|binary)$/;

/** By `schema.table`, the names of its columns. `home` is the engine's home for the lakehouse. */
export function endpointTables(home) {
  const tables = {};
  const warehouse = join(home, "warehouse");
  for (const commit of globSync("*.db/*/_delta_log/*.json", { cwd: warehouse }).sort()) {
    const actions = readFileSync(join(warehouse, commit), "utf8").trim().split("\n").map(JSON.parse);
    const schema = actions.find(({ metaData }) => metaData)?.metaData.schemaString;
    if (!schema) continue;
    const known = JSON.parse(schema).fields.filter(({ type }) => KNOWN_TYPE.test(type));
    tables[commit.split("/", 2).join("").replace(".db", ".")] = known.map(({ name }) => name);
  }
  return tables;
}

export const endpointRoutes = {
  "POST /workspaces/:workspace/sqlEndpoints/:id/refreshMetadata": (state, request) => {
    onlyFields(request.json, "timeout", "recreateTables");
    const lakehouse = ofType(state, "Lakehouse").find(({ sqlEndpoint }) => sqlEndpoint === request.id);
    if (!lakehouse) throw new Refusal(404, "ItemNotFound");
    const statusOf = (tableName) => {
      const message = state.syncFailures[tableName];
      if (message) return { tableName, status: "Failure", error: { errorCode: "SyncFailed", message } };
      return { tableName, status: "Success", lastSuccessfulSyncDateTime: new Date().toISOString() };
    };
    const tables = () => Object.keys(state.endpointTables(lakehouse.displayName));
    return operation(state, request, () => ({ value: tables().map(statusOf) }));
  },
};
