import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { startEntra } from "../../support/stand-ins/fabric/entra.ts";
import { projectOnFabric } from "../../support/stand-ins/fabric/project.ts";

/** Names a tenant, a client and a proof, so that the default chain is never consulted. */
async function servicePrincipal(proof, settings) {
  const parts = await projectOnFabric(settings);
  const entra = await startEntra(parts.fabric);
  onTestFinished(entra.stop);
  const env = {
    ...{ FAB_TOKEN: "", FAB_TOKEN_ONELAKE: "", AZURE_CLIENT_SECRET: "", AZURE_REGIONAL_AUTHORITY_NAME: "" },
    ...{ AZURE_TENANT_ID: entra.tenant, AZURE_CLIENT_ID: entra.client, AZURE_AUTHORITY_HOST: entra.url },
    ...{ HTTPS_PROXY: parts.fabric.otherHost, NO_PROXY: "127.0.0.1", ...proof(entra) },
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  parts.fabric.addLakehouse();
  parts.fabric.addNotebook("demo__run");
  return { ...parts, entra };
}

test("tokens that expire during a run, with 401 and with a 403 web page, are renewed for each service", async () => {
  const { fabric, entra, use } = await servicePrincipal(({ secret }) => ({ AZURE_CLIENT_SECRET: secret }));
  await use(async (workspace) => {
    await workspace.files.write("x", "seen");
    const job = await workspace.start({ runId: "r", parameters: {} });
    for (const status of [401, 403]) {
      fabric.expireTokens(status);
      await job.poll();
      expect(await workspace.files.read("x")).toBe("seen");
    }
    expect(await job.poll()).toEqual({ phase: "succeeded" });
  });
  expect(entra.grants).toEqual(["api", "onelake", "api", "onelake", "api", "onelake"]);
  expect(fabric.jobs).toHaveLength(1);
});

test("GitHub Actions signs in with its federated token", async () => {
  const { use } = await servicePrincipal(({ url }) => ({
    ACTIONS_ID_TOKEN_REQUEST_URL: `${url}/github?api-version=2.0`,
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: "runner",
  }));
  const findings = await use((workspace) => workspace.doctor());
  expect(findings[0].message).toMatch(/GitHub's federated token/);
  expect(findings.filter(({ status }) => status !== "ok")).toEqual([]);
});

test("a wrong secret gets one line, which does not hold it even if the authority echoes it", async () => {
  const { use } = await servicePrincipal(() => ({ AZURE_CLIENT_SECRET: "wr0ng~value" }));
  const error = await use((workspace) => workspace.workspaceSettings()).catch((thrown) => thrown);
  expect(error.message).toMatch(/^cannot sign in to Fabric .*AADSTS7000215.*$/);
  expect(error.hint).toMatch(/AZURE_CLIENT_SECRET/);
  expect(inspect(error, { depth: null })).not.toContain("wr0ng");
});
