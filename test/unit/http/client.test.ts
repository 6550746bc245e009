import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { HttpClient } from "../../../src/http/client.ts";
import { createOnce } from "../../../src/http/create-once.ts";
import { LostReply, readRefusal } from "../../../src/http/errors.ts";
import { parseJson } from "../../../src/http/json.ts";
import { Tokens } from "../../../src/http/tokens.ts";
import { allPages, retryAfterMs, waitFor } from "../../../src/http/waiting.ts";

/** Answers with each of `replies` in turn, and then with the last: [status, body, headers], "drop" or "silence". */
async function service(...replies) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const reply = replies[seen.length] ?? replies.at(-1);
    seen.push({ url: request.url, token: request.headers.authorization, at: Date.now(), body: await text(request) });
    if (reply === "drop") request.socket.destroy();
    else if (reply !== "silence") response.writeHead(reply[0], reply[2]).end(reply[1]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  let issued = 0;
  const tokens = new Tokens(async () => ({ value: `secret-${++issued}`, expiresAt: Number.POSITIVE_INFINITY }));
  return { seen, baseUrl, http: new HttpClient({ name: "Test", baseUrl, tokens }) };
}

const post = { method: "POST", path: "/make" };

test("64-bit ids stay whole in both directions, and a space in a query is not a plus", async () => {
  const { http, seen } = await service([200, '{"id": 9007199254740993, "n": 1.5}']);
  const { body } = await http.request({
    ...post,
    query: { p: "a b+c", none: undefined },
    json: { id: 9007199254740993n },
  });
  expect(body).toEqual({ id: "9007199254740993", n: 1.5 });
  expect(seen).toMatchObject([{ url: "/make?p=a%20b%2Bc", body: '{"id":9007199254740993}' }]);
});

test("a throttled create waits as told, but not past its budget", async () => {
  const { http, seen } = await service(
    [429, "", { "retry-after": "0.2" }],
    [200],
    [429, "", { "retry-after": "9999" }],
  );
  await http.request(post);
  expect(seen[1].at - seen[0].at).toBeGreaterThanOrEqual(195);
  await expect(http.request(post)).rejects.toMatchObject({ status: 429, hint: expect.stringContaining("later") });
  expect(retryAfterMs({ "retry-after": new Date(Date.now() + 60_000).toUTCString() })).toBeGreaterThan(30_000);
  expect(retryAfterMs({ "retry-after": "soon" })).toBeUndefined();
});

test.for(["drop", [503], [500]].map((fault) => ({ fault })))(
  "after $fault a read is repeated and a create is not",
  async ({ fault }) => {
    const { http, seen } = await service(fault, [200, "1"], fault);
    expect(await http.get("/")).toBe(1);
    await expect(http.request(post)).rejects.toThrow(LostReply);
    expect(seen).toHaveLength(3);
  },
);

test("silence ends at the timeout", async () => {
  const { http } = await service("silence");
  await expect(http.request({ ...post, timeoutMs: 30 })).rejects.toThrow("no answer in time");
  await expect(http.request({ method: "GET", path: "/", timeoutMs: 30, retryMs: 0 })).rejects.toThrow(
    "cannot reach Test",
  );
});

test("a refused token is renewed once, and no error holds one", async () => {
  const { http, seen } = await service([401], [403, "secret-1 and secret-2\nare no good"]);
  const error = await http.get("/x").catch((thrown) => thrown);
  expect(seen.map(({ token }) => token)).toEqual(["Bearer secret-1", "Bearer secret-2"]);
  expect(error.message).toBe("Test refused GET /x (403): [hidden] and [hidden] are no good");
  expect(inspect(error, { depth: null })).not.toContain("secret-");
});

test("a token goes to no other origin, by a link or a redirect, and never in the clear", async () => {
  const other = await service([200]);
  const { http } = await service([302, "", { location: other.baseUrl }], [200, "<!DOCTYPE html><p>Log in"]);
  await expect(http.get(`${other.baseUrl}/next`)).rejects.toThrow("its token is not sent");
  await expect(http.get("/")).rejects.toThrow("redirects to");
  await expect(http.get("/")).rejects.toThrow("web page");
  expect(other.seen).toEqual([]);
  expect(() => new HttpClient({ name: "Test", baseUrl: "http://example.com" })).toThrow("not an https://");
});

test("callers share one token, which is renewed before it expires", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  let issued = 0;
  const tokens = new Tokens(async () => ({ value: String(++issued), expiresAt: Date.now() + 3_600_000 }));
  expect(await Promise.all([tokens.get(), tokens.get()])).toEqual(["1", "1"]);
  vi.setSystemTime(Date.now() + 3_550_000);
  expect(await tokens.get()).toBe("2");
});

test.for([
  ['{"error_code": 403, "message": "no"}', "403"],
  ['{"errorCode": "Full", "message": "no"}', "Full"],
  ['{"error": {"code": "PathNotFound", "message": "no"}}', "PathNotFound"],
  ['{"error": "invalid_client", "error_description": "no"}', "invalid_client"],
  ['{"error": "no"}', ""],
  ["BAD_REQUEST: no", "BAD_REQUEST"],
  ["<html><title>Error</title><pre> no </pre></html>", ""],
])("reads the refusal %s", ([body, code]) =>
  expect(readRefusal(parseJson(body), body)).toEqual({ code, detail: "no" }),
);

test("only a missing token ends a listing, and a loop is noticed", async () => {
  const pages = { first: { items: [1], next: "b" }, b: { next: "c" }, c: { items: [2] } };
  expect(await allPages(async (token = "first") => pages[token])).toEqual([1, 2]);
  await expect(allPages(async () => ({ items: [], next: "same" }))).rejects.toThrow("came back");
});

test("an operation is awaited up to a deadline, not for a number of polls", async () => {
  let polls = 0;
  expect(await waitFor("it", 60_000, async () => (++polls > 12 ? { done: polls } : { waitMs: 0 }))).toBe(13);
  await expect(waitFor("the create", 0, async () => ({}))).rejects.toThrow("the create was still going on");
});

test("a create whose reply was lost is found, even by a listing that lags", async () => {
  const create = vi.fn().mockRejectedValue(new LostReply("lost"));
  expect(await createOnce(create, vi.fn().mockResolvedValueOnce(undefined).mockResolvedValue("id"))).toBe("id");
  expect(create).toHaveBeenCalledOnce();
});
