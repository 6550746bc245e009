/** Power BI's refresh routes on loopback, and an Entra that issues a service principal's tokens for them. */
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onlyFields, Refusal, route, Violation } from "./fabric/replies.ts";
import { listen } from "./fabric/server.ts";

const SCOPE = "https://analysis.windows.net/powerbi/api/.default";
const REFRESHES = "/v1.0/myorg/groups/:group/datasets/:model/refreshes";

/** `groups` gives each workspace's `name` and `models`, and perhaps its `id` or `isOnDedicatedCapacity: false`. */
export async function startPowerBi(groups) {
  const state = {
    groups: groups.map(({ models, ...group }) => ({
      ...{ id: randomUUID(), isOnDedicatedCapacity: true, ...group },
      models: models.map((name) => ({ id: randomUUID(), name })),
    })),
    client: { tenant_id: "tenant", client_id: "client", secret: "s3cret~value" },
    tokens: new Set(),
    /** Each has the `model`'s name, and `failure` if it is to end in one. */
    refreshes: [],
    /** The next refreshes end with these messages. */
    failures: [],
    /** How many starts are refused, as somebody else's refresh is under way. */
    busyFor: 0,
    /** Whether it answers 403, and quotes the token. */
    forbids: false,
    violations: [],
  };
  const server = createServer(async (incoming, outgoing) => {
    const url = new URL(incoming.url, "http://127.0.0.1");
    const request = { method: incoming.method, path: url.pathname, body: await text(incoming) };
    const { status = 200, headers, body } = answer(state, request, incoming.headers.authorization);
    outgoing.writeHead(status, headers).end(JSON.stringify(body));
  });
  const url = `http://${await listen(server)}`;
  const stop = () => {
    server.close().closeAllConnections();
    if (state.violations.length > 0)
      throw new Error(`Requests broke Power BI's contract:\n${state.violations.join("\n")}`);
  };
  return Object.assign(state, { endpoints: { login: url, power_bi: url }, stop });
}

function answer(state, request, authorization = "") {
  try {
    if (request.path.startsWith("/v1.0/")) {
      if (!state.tokens.has(authorization.replace("Bearer ", ""))) throw new Refusal(401, "Unauthorized");
      if (state.forbids) throw new Refusal(403, "PowerBINotAuthorizedException", `${authorization} may not`);
    }
    return route(routes, state, request);
  } catch (error) {
    if (error instanceof Violation || !(error instanceof Refusal))
      state.violations.push(`${request.method} ${request.path}: ${error.message}`);
    return { status: error.status ?? 400, body: { error: { code: error.code, message: error.message } } };
  }
}

function find(items, id) {
  const item = items.find((other) => other.id === id);
  if (!item) throw new Refusal(404, "ItemNotFound");
  return item;
}

/** The first look finds it under way. */
function lookAt(refresh) {
  if (refresh.looks++ === 0) return { status: "Unknown", extendedStatus: "InProgress" };
  const status = refresh.failure ? "Failed" : "Completed";
  return { status, extendedStatus: status, messages: refresh.failure && [{ type: "Error", message: refresh.failure }] };
}

const routes = {
  "POST /:tenant/oauth2/v2.0/token": ({ client, tokens }, { tenant, body }) => {
    const form = Object.fromEntries(new URLSearchParams(body));
    const expected = [client.tenant_id, client.client_id, client.secret, SCOPE];
    if (String([tenant, form.client_id, form.client_secret, form.scope]) !== String(expected))
      return { status: 401, body: { error_description: "AADSTS7000215: Invalid client secret provided." } };
    const access_token = `token-${randomUUID()}`;
    tokens.add(access_token);
    return { body: { access_token } };
  },
  "GET /v1.0/myorg/groups": ({ groups }) => ({ body: { value: groups.map(({ models: _, ...group }) => group) } }),
  "GET /v1.0/myorg/groups/:group/datasets": ({ groups }, { group }) => ({
    body: { value: find(groups, group).models },
  }),
  [`POST ${REFRESHES}`]: (state, request) => {
    const group = find(state.groups, request.group);
    const options = JSON.parse(request.body);
    const isEnhanced = !("notifyOption" in options);
    onlyFields(
      options,
      ...(isEnhanced ? ["type", "commitMode", "objects", "retryCount", "timeout"] : ["notifyOption"]),
    );
    if (isEnhanced && !group.isOnDedicatedCapacity) throw new Violation("a shared capacity takes only notifyOption");
    const { name } = find(group.models, request.model);
    if (state.busyFor-- > 0 || state.refreshes.some(({ model, looks }) => model === name && looks < 2))
      throw new Refusal(
        400,
        "InvalidRequest",
        "Invalid dataset refresh request. Another refresh request is already executing",
      );
    const id = randomUUID();
    state.refreshes.push({ id, model: name, isEnhanced, failure: state.failures.shift(), looks: 0 });
    return { status: 202, headers: isEnhanced ? { "x-ms-request-id": id } : { RequestId: id } };
  },
  [`GET ${REFRESHES}/:id`]: ({ refreshes }, { id }) => {
    if (!find(refreshes, id).isEnhanced) throw new Violation("only an enhanced refresh has details");
    const body = lookAt(find(refreshes, id));
    return { status: body.status === "Unknown" ? 202 : 200, body };
  },
  [`GET ${REFRESHES}`]: ({ refreshes, groups }, request) => {
    const { name } = find(find(groups, request.group).models, request.model);
    const shown = (it) => ({ requestId: it.id, status: lookAt(it).status, serviceExceptionJson: it.failure });
    return {
      body: {
        value: refreshes
          .filter(({ model }) => model === name)
          .map(shown)
          .reverse(),
      },
    };
  },
};
