/** Entra tokens, one audience each, from the first way of signing in that the environment names. */
import { LakewrightError, messageOf } from "../../errors.ts";
import { Tokens } from "../../http/tokens.ts";
import { type EntraIdentity, entraToken } from "../entra.ts";
import { hasGithubIdentity } from "../github-identity.ts";

export const STORAGE_SCOPE = "https://storage.azure.com/.default";

const SIGN_IN_HINT =
  "Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET for a service principal.";

export interface SignIn {
  /** For messages. */
  method: string;
  /** What to do when a service refuses the token. */
  hint: string;
  tokens(scope: string): Tokens;
}

export function signIn(env = process.env): SignIn {
  if (env.FAB_TOKEN || env.FAB_TOKEN_ONELAKE) return readyTokens(env);
  const [method, identity] = chooseIdentity(env);
  const fetchToken = (scope: string) =>
    entraToken(identity, scope, env.AZURE_AUTHORITY_HOST).catch((error) => {
      throw new LakewrightError(`cannot sign in to Fabric with ${method}: ${messageOf(error)}`, SIGN_IN_HINT);
    });
  return { method, hint: SIGN_IN_HINT, tokens: (scope) => new Tokens(() => fetchToken(scope)) };
}

function readyTokens(env: NodeJS.ProcessEnv): SignIn {
  const hint = "Set FAB_TOKEN and FAB_TOKEN_ONELAKE to fresh tokens, or unset both to sign in through Entra.";
  const tokens = (scope: string) =>
    new Tokens(async () => {
      const name = scope === STORAGE_SCOPE ? "FAB_TOKEN_ONELAKE" : "FAB_TOKEN";
      const value = env[name]?.trim();
      if (!value) throw new LakewrightError(`${name} is not set, and the API and OneLake each need a token`, hint);
      return { value, expiresAt: Number.POSITIVE_INFINITY };
    });
  return { method: "the tokens in FAB_TOKEN and FAB_TOKEN_ONELAKE", hint, tokens };
}

function chooseIdentity(env: NodeJS.ProcessEnv): [method: string, identity: EntraIdentity] {
  const { AZURE_TENANT_ID: tenant, AZURE_CLIENT_ID: client, AZURE_CLIENT_SECRET: secret } = env;
  if (tenant && client && secret) return [`the secret of ${client}`, { by: "secret", tenant, client, secret }];
  if (tenant && client && hasGithubIdentity(env))
    return [`GitHub's federated token for ${client}`, { by: "github", tenant, client, env }];
  return ["Azure's default credentials", { by: "default" }];
}
