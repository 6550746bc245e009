import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { TestProject } from "../../support/project.ts";

const PASSWORD = "canary;7&x";
const mails = [];
const posts = [];
const smtp = new SMTPServer({
  allowInsecureAuth: true,
  disableReverseLookup: true,
  onAuth: ({ password }, _, done) =>
    password === PASSWORD ? done(null, { user: "lake" }) : done(new Error(`Wrong: ${password}`)),
  async onData(stream, { envelope }, done) {
    mails.push({ ...(await simpleParser(stream)), recipients: envelope.rcptTo.map(({ address }) => address) });
    done();
  },
});
const hook = createServer(async (request, reply) => {
  posts.push(await json(request));
  reply.writeHead(request.url === "/hook/token-1" ? 200 : 500).end();
});
const project = new TestProject({
  "models/formats/stock.yml": "keys: [id]\ncolumns: { id: int }\nnotify: [supplier@example.com]",
  "models/tables/broken.sql": "SELECT * FROM no.such",
  "models/tables/total.sql": "SELECT count(*) AS n FROM silver.stock",
});
const secrets = (password, token) => ({
  LAKEWRIGHT_SECRET_SMTP: password,
  LAKEWRIGHT_SECRET_HOOK: `http://127.0.0.1:${hook.address().port}/hook/${token}`,
});

beforeAll(async () => {
  await Promise.all([once(smtp.listen(0, "127.0.0.1"), "listening"), once(hook.listen(0, "127.0.0.1"), "listening")]);
  const server = `{ host: 127.0.0.1, port: ${smtp.server.address().port}, user: lake, password: { secret: smtp } }`;
  project.write({
    "lakewright.yml": `name: demo\nnotify:\n  email: { to: [team@example.com], from: lake@example.com, smtp: ${server} }\n  webhook: { url: { secret: hook } }`,
  });
});
afterAll(() => {
  smtp.close();
  hook.close();
});

test("one mail per recipient and one webhook call tell of a run's troubles", async () => {
  project.write({ "files/landing/stock ä.csv": "id\n<!channel>\n", "files/landing/stock_b.csv": "id\n1\n1\n" });
  expect((await project.cli(["run", "--exclude", "total"], secrets(PASSWORD, "token-1"))).code).toBe(1);

  expect(mails.map(({ recipients, subject }) => [recipients, subject])).toEqual([
    [["team@example.com"], "demo on local: 2 files rejected, 1 step failed"],
    [["supplier@example.com"], "demo on local: 2 files rejected"],
  ]);
  expect(mails[0].text).toMatch(/broken failed: models\/tables\/broken.sql[\s\S]*line 2, id, '<!channel>'/);
  expect(mails[1].text).not.toMatch(/broken/);
  const report = mails[1].attachments.find(({ filename }) => filename === "stock ä.csv.problems.csv");
  const stored = project.read("files/processed/error_types/stock ä.csv.problems.csv");
  expect(report.content.toString()).toBe(stored.replace(/,(advice)?\r\n/g, "\r\n"));

  expect(posts).toMatchObject([
    { text: expect.stringContaining("&lt;!channel&gt;"), attachments: [{ content: { type: "AdaptiveCard" } }] },
  ]);
});

test("--watch loads files as they land; a notification that fails is logged, without its secret, and loses nothing", async () => {
  const watching = project.spawn(
    ["run", "--watch", "--exclude", "broken", "--json"],
    secrets("wrong-canary", "token-2"),
  );
  const watched = (times) =>
    vi.waitUntil(() => watching.seen.stderr.split("Watching for files").length > times, { timeout: 600_000 });
  await watched(1);
  project.write({ "files/landing/stock_c.csv": "id\nx\n", "files/landing/stock_d.csv": "id\n1\n2\n" });
  await watched(2);
  watching.child.kill("SIGINT");
  const { code, stdout, stderr, json: results } = await watching.ended;

  expect([code, await project.rows("TABLE gold.total")]).toEqual([0, [[2]]]);
  expect(existsSync(project.path("files/processed/error_types/stock_c.csv"))).toBe(true);
  const [[logged]] = await project.rows(`SELECT notes FROM lakewright.runs WHERE run = '${results()[1].run}'`);
  expect(logged.join("\n")).toMatch(/mail could not be sent.*\[secret\][\s\S]*webhook call could not be sent.*500/);
  expect(stdout + stderr + logged).not.toMatch(/canary|token-2/);
});
