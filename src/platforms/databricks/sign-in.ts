/** Chooses how to sign in, in the order and by the names of Databricks' own CLI. */
import { readFile } from "node:fs/promises";
import { LakewrightError, messageOf, UsageError } from "../../errors.ts";
import type { Token } from "../../http/tokens.ts";
import { githubIdentity, hasGithubIdentity } from "../github-identity.ts";
import type { Profile } from "./profile.ts";
import * as grants from "./token-sources.ts";

interface Method {
  name: string;
  needs: string;
  /** Whether what it needs is there. */
  ready: unknown;
  fetch(): Promise<Token>;
}

function methods(profile: Profile, login: string | undefined, env: NodeJS.ProcessEnv): Method[] {
  const { token = "", azure_client_secret: client_secret = "" } = profile;
  const inActions = hasGithubIdentity(env);
  const { azure_tenant_id: tenant = "", azure_client_id: client = "" } = profile;
  const hasPrincipal = tenant && client;
  const onAzure = /\.(azuredatabricks\.net|databricks\.azure\.(us|cn))$/.test(profile.host);
  const hasSecret = profile.client_secret || client_secret;
  const which = profile.name ? ["--profile", profile.name] : ["--host", profile.host];
  return [
    {
      name: "pat",
      needs: "DATABRICKS_TOKEN",
      ready: token,
      fetch: async () => ({ value: token, expiresAt: Number.POSITIVE_INFINITY }),
    },
    {
      name: "oauth-m2m",
      needs: "DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET",
      ready: profile.client_id && profile.client_secret,
      fetch: () => grants.clientCredentials(profile),
    },
    {
      name: "databricks-cli",
      needs: "a login by `databricks auth login`",
      ready: profile.auth_type || !(profile.client_id || profile.azure_client_id || hasSecret),
      fetch: () => grants.fromProgram("databricks", ["auth", "token", ...which], env),
    },
    {
      name: "github-oidc",
      needs: "a GitHub workflow with `permissions: id-token: write`",
      ready: inActions,
      fetch: async () => grants.federated(profile, await githubIdentity(env, await grants.federationAudience(profile))),
    },
    {
      name: "env-oidc",
      needs: "DATABRICKS_OIDC_TOKEN",
      ready: env.DATABRICKS_OIDC_TOKEN,
      fetch: () => grants.federated(profile, env.DATABRICKS_OIDC_TOKEN ?? ""),
    },
    {
      name: "file-oidc",
      needs: "DATABRICKS_OIDC_TOKEN_FILEPATH",
      ready: env.DATABRICKS_OIDC_TOKEN_FILEPATH,
      fetch: async () =>
        grants.federated(profile, (await readFile(env.DATABRICKS_OIDC_TOKEN_FILEPATH ?? "", "utf8")).trim()),
    },
    {
      name: "github-oidc-azure",
      needs: "ARM_TENANT_ID, ARM_CLIENT_ID and a GitHub workflow with `permissions: id-token: write`",
      ready: inActions && hasPrincipal,
      fetch: () => grants.entra(profile, login, { by: "github", tenant, client, env }),
    },
    {
      name: "azure-client-secret",
      needs: "ARM_TENANT_ID, ARM_CLIENT_ID and ARM_CLIENT_SECRET",
      ready: hasPrincipal && client_secret,
      fetch: () => grants.entra(profile, login, { by: "secret", tenant, client, secret: client_secret }),
    },
    {
      name: "azure-cli",
      needs: "a login by `az login`",
      ready: profile.auth_type || (onAzure && !hasSecret),
      fetch: () =>
        grants.fromProgram(
          "az",
          ["account", "get-access-token", "--resource", grants.AZURE_DATABRICKS, "-o", "json"],
          env,
        ),
    },
  ];
}

export class SignIn {
  readonly #host: string;
  #candidates: Method[];

  constructor(profile: Profile, login: string | undefined, env: NodeJS.ProcessEnv) {
    const all = methods(profile, login, env);
    const named = all.find(({ name }) => name === profile.auth_type);
    const kinds = (["token", "client_secret", "azure_client_secret"] as const).filter((key) => profile[key]);
    if (profile.auth_type && !named) {
      const hint = `Use one of ${all.map(({ name }) => name).join(", ")}.`;
      throw new UsageError(`Lakewright cannot sign in by the auth_type "${profile.auth_type}"`, hint);
    }
    if (named && !named.ready) throw new UsageError(`signing in by ${named.name} needs ${named.needs}`);
    if (!named && kinds.length > 1) {
      const hint = "Remove one, or choose with DATABRICKS_AUTH_TYPE.";
      throw new UsageError(`credentials of more than one kind are set: ${kinds.join(" and ")}`, hint);
    }
    // A token or a workspace's own secret is never passed over for another identity.
    const ready = all.filter((method) => method.ready);
    this.#candidates = named ? [named] : profile.token || profile.client_secret ? ready.slice(0, 1) : ready;
    this.#host = profile.host;
  }

  /** The method in use, once a token has been fetched. */
  get method(): string {
    return this.#candidates[0]?.name ?? "none";
  }

  /** The first method that works is kept for every renewal. */
  async token(): Promise<Token> {
    const failures: string[] = [];
    for (const method of this.#candidates) {
      try {
        const token = await method.fetch();
        this.#candidates = [method];
        return token;
      } catch (error) {
        if (this.#candidates.length === 1 && !method.name.endsWith("-cli")) throw error;
        failures.push(messageOf(error));
      }
    }
    throw new LakewrightError(
      `cannot sign in to ${this.#host}: ${failures.join("; ") || "the credentials are incomplete"}`,
      `Run \`databricks auth login --host ${this.#host}\`, or set DATABRICKS_TOKEN, or DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET.`,
    );
  }
}
