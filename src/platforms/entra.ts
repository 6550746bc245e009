/** Tokens from Microsoft Entra. The only file that knows @azure/identity, which is slow to load. */
import type { TokenCredential } from "@azure/identity";
import { messageOf } from "../errors.ts";
import { safeLine } from "../http/errors.ts";
import type { Token } from "../http/tokens.ts";
import { githubIdentity } from "./github-identity.ts";

export type EntraIdentity =
  | { by: "secret"; tenant: string; client: string; secret: string }
  /** `env` is that of a GitHub workflow which the service principal trusts. */
  | { by: "github"; tenant: string; client: string; env: NodeJS.ProcessEnv }
  /** Whatever Azure's default chain finds: a certificate, a managed identity or `az login`. */
  | { by: "default" };

/** Without an `authority` it is the public cloud's. It fails with one line, free of the secret, for the caller to word. */
export async function entraToken(identity: EntraIdentity, scope: string, authority?: string): Promise<Token> {
  try {
    // A new credential each time: an old one would answer from its cache with the token that was just refused.
    const token = await (await credentialOf(identity, authority)).getToken(scope);
    if (!token) throw new Error("no token came back");
    return { value: token.token, expiresAt: token.expiresOnTimestamp };
  } catch (error) {
    const secret = identity.by === "secret" ? identity.secret : process.env.AZURE_CLIENT_SECRET;
    throw new Error(safeLine(messageOf(error), [secret ?? ""]));
  }
}

async function credentialOf(identity: EntraIdentity, authority: string | undefined): Promise<TokenCredential> {
  const sdk = await import("@azure/identity");
  // Discovery asks the public cloud about an authority, which a sovereign or private one must not depend on.
  const options = authority ? { authorityHost: authority, disableInstanceDiscovery: true } : {};
  switch (identity.by) {
    case "secret":
      return new sdk.ClientSecretCredential(identity.tenant, identity.client, identity.secret, options);
    case "github": {
      const assertion = () => githubIdentity(identity.env, "api://AzureADTokenExchange");
      return new sdk.ClientAssertionCredential(identity.tenant, identity.client, assertion, options);
    }
    case "default":
      return new sdk.DefaultAzureCredential(options);
  }
}
