/** The three keys with which a definition names a service principal. */
import { z } from "zod";
import type { EntraClient } from "../contract/serving.ts";
import { onlySecret } from "./secrets.ts";

export const clientFields = {
  tenant_id: z.string().min(1).optional().describe("The Entra tenant of client_id."),
  client_id: z.string().min(1).optional().describe("A service principal to sign in as. Default: whoever runs."),
  client_secret: onlySecret.optional().describe("The service principal's secret."),
};

type ClientKeys = z.output<z.ZodObject<typeof clientFields>>;

export const isWholeClient = ({ tenant_id, client_id, client_secret }: ClientKeys): boolean =>
  new Set([!tenant_id, !client_id, !client_secret]).size === 1;

export const HALF_A_CLIENT =
  "a service principal needs tenant_id, client_id and client_secret\nGive all three, or none.";

export function clientOf({ tenant_id, client_id, client_secret }: ClientKeys): EntraClient | undefined {
  return tenant_id && client_id && client_secret ? { tenant_id, client_id, secret: client_secret.secret } : undefined;
}
