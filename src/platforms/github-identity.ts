/** The identity token that GitHub gives a workflow, which a service then exchanges for one of its own. */
import { HttpClient } from "../http/client.ts";
import { Tokens } from "../http/tokens.ts";

export const hasGithubIdentity = (env: NodeJS.ProcessEnv): boolean =>
  Boolean(env.ACTIONS_ID_TOKEN_REQUEST_URL && env.ACTIONS_ID_TOKEN_REQUEST_TOKEN);

export async function githubIdentity(env: NodeJS.ProcessEnv, audience: string): Promise<string> {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: url = "", ACTIONS_ID_TOKEN_REQUEST_TOKEN: value = "" } = env;
  const tokens = new Tokens(async () => ({ value, expiresAt: Number.POSITIVE_INFINITY }));
  const hint = () => "Give the workflow `permissions: id-token: write`.";
  const github = new HttpClient({ name: "GitHub", baseUrl: url, tokens, hint });
  return (await github.get<{ value: string }>(url, { audience })).value;
}
