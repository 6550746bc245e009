/** A failed `after`, a late source and a run's variables, from a real run to the mail, `status` and the report. */
import { once } from "node:events";
import { simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";
import { expect, onTestFinished, test } from "vitest";
import { standing } from "../../../src/run/standing/standing.ts";
import { RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";
import { pageOf } from "../../unit/report/page-of.ts";
import { statuses } from "./support.ts";

async function startMailbox() {
  const mails = [];
  const server = new SMTPServer({
    authOptional: true,
    disabledCommands: ["STARTTLS"],
    disableReverseLookup: true,
    async onData(stream, { envelope }, done) {
      const { subject, text } = await simpleParser(stream);
      mails.push({ to: envelope.rcptTo.map(({ address }) => address), subject, text });
      done();
    },
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { mails, smtp: `{ host: 127.0.0.1, port: ${server.server.address().port} }` };
}

test.runIf(RUNS_LONG_TESTS)("each is shown while it holds, and a supplier hears only of its lateness", async () => {
  const { mails, smtp } = await startMailbox();
  const project = new TestProject({
    "lakewright.yml": `
name: demo
vars: { month: "01" }
notify: { email: { to: [team@example.com], from: lake@example.com, smtp: ${smtp} } }`,
    "models/formats/wire.yml": `
type: xml
freshness: { warn: 1s }
notify: [supplier@example.com]
parts: { shop: { xml: { record: Shop }, load: append, columns: { id: int } } }`,
    "models/tables/period.sql": `SELECT {{ var("month") }} AS month`,
    "models/tables/period.yml": `after: [{ sql: "SELECT assert_true(month = '01', 'Not January') FROM gold.period" }]`,
    "files/landing/wire.xml": "<All><Shop><id>1</id></Shop></All>",
  });
  const first = await project.runOk();
  expect(first.freshness).toMatchObject([{ name: "wire", status: "passed", last_rows_at: first.started_at }]);

  const ran = await project.cli(["run", "--var", "month=03"]);
  expect([ran.code, ran.stdout]).toEqual([1, expect.stringContaining('With month = "03"')]);
  expect(mails.map(({ to, subject }) => [to, subject])).toEqual([
    [["team@example.com"], "demo on local: 1 step failed, 1 source late"],
    [["supplier@example.com"], "demo on local: 1 source late"],
  ]);
  expect(mails[0].text).toMatch(/after period failed: models\/tables\/period.yml: .*Not January/);
  expect(mails[1].text).not.toContain("period");

  const status = await project.cli(["status"]);
  for (const words of ["Not January", "has brought no rows for", 'month = "03"'])
    expect(status.stdout).toContain(words);
  const { runs, texts, entities: shown } = await pageOf(project);
  expect(runs[0]).toMatchObject({ vars: { month: "03" }, lateness: [expect.stringMatching(/^wire last brought/)] });
  const [name, outcome] = runs[0].steps.at(-1);
  expect([texts[name], texts[outcome]]).toEqual(["after period", "failed"]);
  expect(Object.fromEntries(shown.map(({ name, concerns }) => [name, concerns.map(({ state }) => state)]))).toEqual({
    period: ["failing"],
    shop: [],
    wire: ["late"],
  });

  expect(statuses(await project.runOk())).toMatchObject({ period: "succeeded", "after period": "succeeded" });
  const { entities } = await standing(project.load());
  expect(Object.fromEntries(entities.map(({ name, state }) => [name, state]))).toEqual({
    period: "ok",
    shop: "ok",
    wire: "late",
  });
  expect(mails).toHaveLength(2);
});
