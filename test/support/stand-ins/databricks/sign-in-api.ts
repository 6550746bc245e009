/** The workspace's token endpoint, and beside it those of Entra and GitHub. These routes need no bearer token. */
import { randomUUID } from "node:crypto";
import { Raw } from "./api.ts";

export const CREDENTIALS = {
  token: "dapi-stand-in-token",
  clientId: "stand-in-client",
  clientSecret: "stand-in#secret;1",
  tenant: "stand-in-tenant",
  actionsToken: "stand-in-actions-token",
};

export const identityFor = (audience) => `identity-token-for-${audience}`;

export function signInRoutes(state) {
  const { clientId, clientSecret, tenant, actionsToken } = CREDENTIALS;
  const endpoint = () => `${state.host}/oidc/v1/token`;
  const grant = (how, isRight, request, asText = (value) => value) => {
    if (!isRight || state.faults.refuseSignIn) {
      const error_description = `Client authentication failed: ${request.form.client_secret ?? request.headers.authorization ?? ""}`;
      return new Raw(JSON.stringify({ error: "invalid_client", error_description }), {}, 401);
    }
    const access_token = `granted-${randomUUID()}`;
    state.tokens.add(access_token);
    state.grants.push(how);
    return { access_token, token_type: "Bearer", expires_in: asText(state.faults.tokenSeconds ?? 3600) };
  };
  return {
    "GET /oidc/.well-known/oauth-authorization-server": () => ({
      authorization_endpoint: `${state.host}/oidc/v1/authorize`,
      token_endpoint: endpoint(),
    }),
    "GET /.well-known/databricks-config": () => ({ oidc_endpoint: `${state.host}/oidc`, workspace_id: "1234" }),
    "POST /oidc/v1/token": (request) => {
      const { grant_type, scope, subject_token, subject_token_type } = request.form;
      const { authorization } = request.headers;
      if (grant_type === "client_credentials")
        return grant(
          "secret",
          scope === "all-apis" && authorization === `Basic ${btoa(`${clientId}:${clientSecret}`)}`,
          request,
        );
      const isExchange = grant_type.endsWith(":token-exchange") && subject_token_type.endsWith(":jwt");
      return grant("federation", isExchange && !authorization && subject_token === identityFor(endpoint()), request);
    },
    [`GET /entra/${tenant}/v2.0/.well-known/openid-configuration`]: () => {
      const base = `${state.host}/entra/${tenant}`;
      const endpoints = { token_endpoint: `${base}/oauth2/v2.0/token`, authorization_endpoint: `${base}/authorize` };
      return { ...endpoints, issuer: `${base}/v2.0`, jwks_uri: `${base}/keys` };
    },
    [`POST /entra/${tenant}/oauth2/v2.0/token`]: (request) => {
      const { client_id, client_secret, client_assertion, scope } = request.form;
      const isProved = client_secret === clientSecret || client_assertion === identityFor("api://AzureADTokenExchange");
      const isRight =
        isProved && client_id === clientId && scope.split(" ")[0] === "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d/.default";
      return grant(client_secret ? "entra secret" : "entra federation", isRight, request, String);
    },
    "GET /github/token": ({ headers, query }) =>
      headers.authorization === `Bearer ${actionsToken}` && query["api-version"]
        ? { value: identityFor(query.audience) }
        : new Raw("", {}, 401),
  };
}
