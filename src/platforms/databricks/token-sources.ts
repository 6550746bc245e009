/** The ways to get a bearer token: from the workspace, from Microsoft Entra, and from another program's login. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { LakewrightError, messageOf } from "../../errors.ts";
import { HttpClient, type Request } from "../../http/client.ts";
import { safeLine } from "../../http/errors.ts";
import { parseJson } from "../../http/json.ts";
import type { Token } from "../../http/tokens.ts";
import { type EntraIdentity, entraToken } from "../entra.ts";
import type { Profile } from "./profile.ts";

/** Entra's id for Azure Databricks, in every cloud. */
export const AZURE_DATABRICKS = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d";

interface Granted {
  access_token?: string;
  expires_in?: number | string;
  expires_on?: number | string;
}

const signIn = (name: string, baseUrl: string, secrets: (string | undefined)[], hint: string) =>
  new HttpClient({ name, baseUrl, secrets: secrets.map((secret) => secret ?? ""), hint: () => hint });

async function grant(http: HttpClient, request: Pick<Request, "path" | "form" | "headers">): Promise<Token> {
  const { body } = await http.request<Granted | undefined>({ ...request, method: "POST", repeatable: true });
  if (!body?.access_token) throw new LakewrightError("the sign-in service answered without a token");
  const expiresAt = Date.now() + Number(body.expires_in ?? 300) * 1000;
  return {
    value: body.access_token,
    expiresAt: body.expires_in ? expiresAt : Number(body.expires_on) * 1000 || expiresAt,
  };
}

async function tokenEndpoint({ host }: Profile): Promise<string> {
  const http = signIn("Databricks", host, [], "Check that the host is the URL of a workspace.");
  const path = "/oidc/.well-known/oauth-authorization-server";
  const { body } = await http.request<{ token_endpoint?: string } | undefined>({ method: "GET", path, allow: [404] });
  return body?.token_endpoint ?? `${host}/oidc/v1/token`;
}

export async function clientCredentials(profile: Profile): Promise<Token> {
  const basic = Buffer.from(`${profile.client_id}:${profile.client_secret}`).toString("base64");
  const hint = "Check the client id and secret, and that the service principal has been added to the workspace.";
  return grant(signIn("Databricks", profile.host, [profile.client_secret, basic], hint), {
    path: await tokenEndpoint(profile),
    headers: { authorization: `Basic ${basic}` },
    form: { grant_type: "client_credentials", scope: "all-apis" },
  });
}

/** Exchanges another issuer's identity token, by the workspace's federation policy. */
export async function federated(profile: Profile, identityToken: string): Promise<Token> {
  const hint = "Check the issuer, subject and audience of the service principal's federation policy.";
  return grant(signIn("Databricks", profile.host, [identityToken], hint), {
    path: await tokenEndpoint(profile),
    form: {
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token: identityToken,
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      scope: "all-apis",
      client_id: profile.client_id || undefined,
    },
  });
}

export async function federationAudience(profile: Profile): Promise<string> {
  if (profile.audience) return profile.audience;
  const published = await signIn("Databricks", profile.host, [], "")
    .get<{ token_federation_default_oidc_audiences?: string[] } | undefined>("/.well-known/databricks-config")
    .catch(() => undefined);
  return published?.token_federation_default_oidc_audiences?.[0] ?? tokenEndpoint(profile);
}

export function entra({ host }: Profile, login: string | undefined, identity: EntraIdentity): Promise<Token> {
  const cloud = host.endsWith(".databricks.azure.us")
    ? "login.microsoftonline.us"
    : host.endsWith(".databricks.azure.cn")
      ? "login.chinacloudapi.cn"
      : "login.microsoftonline.com";
  return entraToken(identity, `${AZURE_DATABRICKS}/.default`, login ?? `https://${cloud}`).catch((error) => {
    const hint = "Check ARM_TENANT_ID and ARM_CLIENT_ID, and the client secret or federated credential.";
    throw new LakewrightError(`Microsoft Entra gave no token: ${messageOf(error)}`, hint);
  });
}

/** The token that `databricks` or `az` holds for a person who has logged in with it. */
export async function fromProgram(program: string, args: string[], env: NodeJS.ProcessEnv): Promise<Token> {
  const { stdout } = await promisify(execFile)(program, args, { env, timeout: 60_000 }).catch((error) => {
    const reason = error.code === "ENOENT" ? "it is not installed" : safeLine(String(error.stderr), []);
    throw new LakewrightError(`\`${program}\` gave no token: ${reason}`);
  });
  const printed = (parseJson(stdout) ?? {}) as Record<string, string | undefined>;
  const value = printed.access_token ?? printed.accessToken;
  if (!value) throw new LakewrightError(`\`${program}\` printed no token`);
  const expiresAt = Date.parse(printed.expiry ?? "") || Number(printed.expires_on) * 1000 || Date.now() + 300_000;
  return { value, expiresAt };
}
