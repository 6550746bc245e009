/** What both of the stand-in's services do before they answer: tokens, the request log and injected faults. */
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { itemRoutes } from "./item-routes.ts";
import { jobRoutes } from "./job-routes.ts";
import { answerOneLake } from "./onelake.ts";
import { errorBody, Refusal, route, Violation } from "./replies.ts";
import { endpointRoutes } from "./sql-endpoint.ts";
import { hasSwagger, swaggerFaults } from "./swagger.ts";

export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

function answerApi(state, request) {
  if (!request.path.startsWith("/v1/")) throw new Violation("there is no such route");
  const inner = { ...request, path: request.path.slice(3) };
  // Livy is not in Microsoft's description.
  const faults = hasSwagger && !inner.path.includes("/livyapi/") ? swaggerFaults(inner) : [];
  if (faults.length > 0) throw new Violation(faults.join("; "));
  return route({ ...itemRoutes, ...jobRoutes, ...endpointRoutes }, state, inner);
}

function checkToken(state, { service, headers }) {
  const token = state.tokens.get(headers.authorization?.replace(/^Bearer /, ""));
  if (token && token.service !== service) throw new Violation(`the token for ${token.service} was sent to ${service}`);
  if (!token) throw new Refusal(401, "Unauthorized");
  if (token.expired) throw new Refusal(token.expired, "TokenExpired");
}

function checkRights(state, { service, method, path }) {
  // A notebook's source comes by POST, and only to those who may write it.
  if (state.role === "Viewer" && (service === "onelake" || method !== "GET"))
    throw new Refusal(403, service === "onelake" ? "Forbidden" : "InsufficientPrivileges");
  if (!state.mayCreateItems && method === "POST" && /\/(notebooks|lakehouses)$/.test(path))
    throw new Refusal(403, "FeatureNotAvailable", "The feature is not available");
  const needsCapacity = service === "onelake" || method !== "GET" || /\/lakehouses\/./.test(path);
  if (state.capacity.state !== "Active" && needsCapacity)
    throw new Refusal(404, "CapacityNotActive", `Capacity ${state.capacity.id} is not active`);
}

function takeFault(state, request) {
  for (const fault of state.faults) {
    const isMet = typeof fault.on === "function" ? fault.on(request) : fault.on.test(request.line);
    if (!isMet || fault.times === 0 || ++fault.seen % fault.every !== 0) continue;
    fault.times--;
    fault.hits++;
    return fault;
  }
}

async function answer(state, request) {
  try {
    checkToken(state, request);
    checkRights(state, request);
    request.fault = takeFault(state, request);
    const { status, code = "RequestBlocked", retryAfter, delayMs, before } = request.fault ?? {};
    await before?.(request);
    if (delayMs) await sleep(delayMs);
    if (status)
      throw new Refusal(status, code, code, retryAfter === undefined ? {} : { "retry-after": `${retryAfter}` });
    return await (request.service === "api" ? answerApi : answerOneLake)(state, request);
  } catch (thrown) {
    const error = thrown instanceof Refusal ? thrown : new Violation(thrown.stack);
    if (error instanceof Violation) state.violations.push(`${request.line}: ${error.message}`);
    const { status, code, message, headers } = error;
    if (code === "TokenExpired" && status === 403) return { status, bytes: "<html><title>Forbidden</title></html>" };
    return { status, headers, body: request.service === "api" ? errorBody(error) : { error: { code, message } } };
  }
}

export function serviceServer(state, service) {
  return createServer(async (incoming, outgoing) => {
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return;
    const { method, headers } = incoming;
    const url = new URL(incoming.url, "http://127.0.0.1");
    const request = {
      ...{ service, method, headers, bytes, path: url.pathname, query: Object.fromEntries(url.searchParams) },
      json: headers["content-type"] === "application/json" ? JSON.parse(bytes.toString()) : undefined,
      line: `${method} ${url.pathname}${url.search}`,
      isWrite: !["GET", "HEAD"].includes(method) && !url.pathname.endsWith("/getDefinition"),
      at: Date.now(),
    };
    state.requests.push(request);
    const reply = await answer(state, request);
    request.status = reply.status ?? 200;
    if (request.fault?.drop) return incoming.socket.destroy();
    outgoing.writeHead(request.status, reply.headers).end(reply.bytes ?? JSON.stringify(reply.body));
  });
}
