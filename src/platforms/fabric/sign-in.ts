/** Entra tokens, one audience each, from the first way of signing in that the environment names. */
import type { TokenCredential } from "@azure/identity";
import { LakewrightError, messageOf } from "../../errors.ts";
import { HttpClient } from "../../http/client.ts";
import { safeLine } from "../../http/errors.ts";
import { type Token, Tokens } from "../../http/tokens.ts";

export const STORAGE_SCOPE = "https://storage.azure.com/.default";

const SIGN_IN_HINT =
  "Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET for a service principal.";

type Identity = typeof import("@azure/identity");

export interface SignIn {
  /** For messages. */
  method: string;
  /** What to do when a service refuses the token. */
  hint: string;
  tokens(scope: string): Tokens;
}

export function signIn(env = process.env): SignIn {
  if (env.FAB_TOKEN || env.FAB_TOKEN_ONELAKE) return readyTokens(env);
  const [method, open] = chooseCredential(env);
  const fetchToken = async (scope: string): Promise<Token> => {
    try {
      // A new credential each time: an old one would answer from its cache with the token that was just refused.
      const token = await open(await import("@azure/identity")).getToken(scope);
      if (!token) throw new Error("no token came back");
      return { value: token.token, expiresAt: token.expiresOnTimestamp };
    } catch (error) {
      const reason = safeLine(messageOf(error), [env.AZURE_CLIENT_SECRET ?? ""]);
      throw new LakewrightError(`cannot sign in to Fabric with ${method}: ${reason}`, SIGN_IN_HINT);
    }
  };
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

function chooseCredential(env: NodeJS.ProcessEnv): [string, (identity: Identity) => TokenCredential] {
  const { AZURE_TENANT_ID: tenant, AZURE_CLIENT_ID: client, AZURE_CLIENT_SECRET: secret } = env;
  const { ACTIONS_ID_TOKEN_REQUEST_URL: actionsUrl, ACTIONS_ID_TOKEN_REQUEST_TOKEN: actionsToken } = env;
  // Discovery asks the public cloud about an authority, which a sovereign or private one must not depend on.
  const options = env.AZURE_AUTHORITY_HOST
    ? { authorityHost: env.AZURE_AUTHORITY_HOST, disableInstanceDiscovery: true }
    : {};
  if (tenant && client && secret)
    return [`the secret of ${client}`, (sdk) => new sdk.ClientSecretCredential(tenant, client, secret, options)];
  if (tenant && client && actionsUrl && actionsToken) {
    const assertion = () => githubAssertion(actionsUrl, actionsToken);
    return [
      `GitHub's federated token for ${client}`,
      (sdk) => new sdk.ClientAssertionCredential(tenant, client, assertion, options),
    ];
  }
  return ["Azure's default credentials", (sdk) => new sdk.DefaultAzureCredential(options)];
}

async function githubAssertion(url: string, token: string): Promise<string> {
  const tokens = new Tokens(async () => ({ value: token, expiresAt: Number.POSITIVE_INFINITY }));
  const github = new HttpClient({ name: "GitHub Actions", baseUrl: url, tokens });
  return (await github.get<{ value: string }>(url, { audience: "api://AzureADTokenExchange" })).value;
}
