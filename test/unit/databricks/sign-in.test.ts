import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { connect } from "../../../src/platforms/databricks/connection.ts";
import { temporaryFolder } from "../../support/project.ts";
import { startDatabricks } from "../../support/stand-ins/databricks/index.ts";
import { CREDENTIALS, identityFor } from "../../support/stand-ins/databricks/sign-in-api.ts";

const { token, clientId, clientSecret, tenant, actionsToken } = CREDENTIALS;
const standIn = await startDatabricks();
const { host } = standIn;
const programs = temporaryFolder();
afterAll(() => standIn.stop());
beforeAll(() => {
  // Azure's SDK reads these from the process. No region is looked up, and a request for another host ends at the stand-in.
  const sdkEnv = { AZURE_REGIONAL_AUTHORITY_NAME: "", MSAL_FORCE_REGION: "", HTTPS_PROXY: host, NO_PROXY: "127.0.0.1" };
  for (const [name, value] of Object.entries(sdkEnv)) vi.stubEnv(name, value);
  writeFileSync(join(programs, "identity"), `${identityFor(`${host}/oidc/v1/token`)}\n`);
  for (const [program, key] of [
    ["databricks", "access_token"],
    ["az", "accessToken"],
  ]) {
    writeFileSync(join(programs, program), `#!/bin/sh\necho '{"${key}": "${token}"}'\n`);
    chmodSync(join(programs, program), 0o755);
  }
});

/** The environment is only what is given, so no real login and no real program can be found. */
async function signIn(env, target = {}, file = "") {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "config"), file);
  const whole = { ...JSON.parse(standIn.target()), name: "dev", endpoints: { login: `${host}/entra` }, ...target };
  const connection = connect(whole, () => {}, { PATH: folder, DATABRICKS_CONFIG_FILE: join(folder, "config"), ...env });
  await connection.http.get("/api/2.0/preview/scim/v2/Me");
  return connection.signIn.method;
}

const actions = {
  ACTIONS_ID_TOKEN_REQUEST_URL: `${host}/github/token?api-version=2`,
  ACTIONS_ID_TOKEN_REQUEST_TOKEN: actionsToken,
};
const principal = { ARM_TENANT_ID: tenant, ARM_CLIENT_ID: clientId };

test.for([
  ["pat", { DATABRICKS_TOKEN: token }],
  ["oauth-m2m", { DATABRICKS_CLIENT_ID: clientId, DATABRICKS_CLIENT_SECRET: clientSecret }],
  ["github-oidc", { DATABRICKS_CLIENT_ID: clientId, ...actions }],
  ["env-oidc", { DATABRICKS_OIDC_TOKEN: identityFor(`${host}/oidc/v1/token`) }],
  ["file-oidc", { DATABRICKS_OIDC_TOKEN_FILEPATH: join(programs, "identity") }],
  ["azure-client-secret", { ...principal, ARM_CLIENT_SECRET: clientSecret }],
  ["github-oidc-azure", { ...principal, ...actions, DATABRICKS_TOKEN_AUDIENCE: "not federated" }],
  ["databricks-cli", { PATH: programs }],
  ["azure-cli", { PATH: programs, DATABRICKS_AUTH_TYPE: "azure-cli" }],
])("signs in by %s", async ([method, env]) => expect(await signIn(env)).toBe(method));

const FILE = `[DEFAULT]
host = https://other.example.com
token = not-for-this-workspace
[my.lake] # a comment
host = ${host.replace("https://", "")}/explore?o=42
client_id = ${clientId}
client_secret = ${clientSecret} # another\r
`;

test("a profile is found by name, by the target's host, or as the file's default", async () => {
  expect(await signIn({}, { host: undefined, profile: "my.lake" }, FILE)).toBe("oauth-m2m");
  expect(standIn.requests.at(-1).headers["x-databricks-workspace-id"]).toBe("42");
  expect(await signIn({}, {}, FILE)).toBe("oauth-m2m");
  expect(await signIn({}, { host: undefined }, `[__settings__]\ndefault_profile = my.lake\n${FILE}`)).toBe("oauth-m2m");
  expect(await signIn({ DATABRICKS_TOKEN: token }, {}, FILE)).toBe("pat");
});

test.for([
  [{ DATABRICKS_CONFIG_PROFILE: "DEFAULT" }, 'the profile "DEFAULT" is for https://other.example.com'],
  [{ DATABRICKS_TOKEN: token, DATABRICKS_HOST: "other.example.com" }, "is for https://other.example.com"],
  [{ DATABRICKS_CONFIG_PROFILE: "my.lak" }, 'has no profile "my.lak"'],
  [{ DATABRICKS_TOKEN: token, DATABRICKS_CLIENT_SECRET: "x" }, "more than one kind"],
  [{ DATABRICKS_AUTH_TYPE: "github-oidc" }, "id-token: write"],
  [{ DATABRICKS_AUTH_TYPE: "basic" }, "cannot sign in by"],
])("%j is refused with nothing sent", async ([env, message]) => {
  const before = standIn.requests.length;
  await expect(signIn(env, {}, FILE)).rejects.toThrow(message);
  expect(standIn.requests).toHaveLength(before);
});

test.for([
  [{}, "databricks auth login"],
  [{ DATABRICKS_TOKEN: "wrong-secret" }, "wrong or has expired"],
  [{ DATABRICKS_CLIENT_ID: clientId, DATABRICKS_CLIENT_SECRET: "wrong-secret" }, "client id and secret"],
  [{ ...principal, ARM_CLIENT_SECRET: "wrong-secret" }, "ARM_TENANT_ID"],
])("%j fails with a hint and without the secret", async ([env, hint]) => {
  const error = await signIn(env).catch((thrown) => thrown);
  expect(error.hint).toContain(hint);
  for (const secret of ["wrong-secret", btoa(`${clientId}:wrong-secret`)])
    expect(inspect(error, { depth: null })).not.toContain(secret);
});
