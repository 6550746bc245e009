/** `diff` on tables that runs have loaded: with before a run, and from the generated workflow on the stand-ins. */
import { describe, expect, onTestFinished, test } from "vitest";
import { diff } from "../../../src/run/diff/diff.ts";
import { status } from "../../../src/run/status.ts";
import { RUNS_LONG_TESTS, TestProject, temporaryFolder } from "../../support/project.ts";
import { startDatabricks } from "../../support/stand-ins/databricks/index.ts";
import { CREDENTIALS } from "../../support/stand-ins/databricks/sign-in-api.ts";
import { startFabric } from "../../support/stand-ins/fabric/index.ts";
import { commit, git } from "../../unit/release/repository.ts";
import { runJob } from "../release/workflow-runner.ts";

const counts = (found) =>
  Object.fromEntries(
    found.map(({ table, status, added, removed, changed }) => [table, [status, added, removed, changed].join(" ")]),
  );

describe.runIf(RUNS_LONG_TESTS)("diff", () => {
  test("with before a run, of a history, a fact, an export and a view, until a VACUUM", async () => {
    const sources = (members, items) => ({
      "models/dimensions/member.sql": `SELECT * FROM VALUES ${members} AS t(id, tier)`,
      "files/erp.sql": `CREATE TABLE item (id INT, name VARCHAR(9)); INSERT INTO item VALUES ${items};`,
    });
    const project = new TestProject({
      "lakewright.yml": "name: demo\ntargets: { mine: { platform: local, schema_prefix: mine_ } }",
      "models/dimensions/member.yml": "keys: [id]\nsurrogate_key: member_key\nhistory: all",
      "models/facts/sale.sql": "SELECT 1 AS id, 7 AS member",
      "models/facts/sale.yml": "keys: [id]\nlookups: { member_key: { dimension: member, match: { id: member } } }",
      "models/tables/seen.sql": "SELECT 1 AS id",
      "models/tables/seen.yml": "load: view",
      "models/tables/still.sql": "SELECT 1 AS id",
      "models/exports/erp.yml":
        "url: 'jdbc:derby:memory:erp'\nseed: erp.sql\ntables: [{ name: 'it*', personal: [name] }]",
      ...sources("(3, 'x'), (7, 'a')", "(1, 'canary1')"),
    });
    const first = await project.runOk();
    const second = await project.write(sources("(3, 'x'), (7, 'b')", "(1, 'canary2'), (2, 'c')")).runOk();

    const found = await diff(project.load(), { run: second.run });
    expect(counts(found), JSON.stringify(found)).toEqual({
      "bronze.item": "differs 2 1 0",
      "gold.member": "differs 1 0 1",
      "gold.sale": "differs 0 0 1",
      "gold.seen": "skipped 0 0 0",
      "gold.still": "same 0 0 0",
    });
    expect(found[1].columns).toEqual({ valid_to: 1, is_current: 1 });
    expect(JSON.stringify(found)).not.toContain("canary");
    expect(counts(await diff(project.load(), { run: first.run, select: ["member"] }))).toEqual({
      "gold.member": "added 3 0 0",
    });
    expect((await status(project.load(), {})).run).toBe(second.run);

    // The sandbox has other surrogate keys and other times, and lacks the earlier version.
    await project.runOk({ target: "mine", select: ["+sale"] });
    expect(counts(await diff(project.load(), { target: "mine", against: "local", select: ["+sale"] }))).toEqual({
      "gold.member": "differs 0 1 0",
      "gold.sale": "same 0 0 0",
    });

    await project.sql(
      "ALTER TABLE gold.sale SET TBLPROPERTIES (delta.deletedFileRetentionDuration = 'interval 0 seconds')",
      "VACUUM gold.sale",
    );
    const late = await project.cli(["diff", "sale", "still", "--run", second.run, "--json"]);
    expect([late.code, late.json()]).toMatchObject([
      1,
      [
        {
          status: "failed",
          notes: [expect.stringContaining(`gold.sale can no longer be read as it was before run ${second.run}`)],
        },
        { status: "same" },
      ],
    ]);
  });

  test("values that a loose comparison would take for equal, repeated keys, and ignored columns", async () => {
    const moment = (micros) => `map('at', array(TIMESTAMP '2026-01-01 00:00:00.00000${micros}'))`;
    const pairs = {
      collated: ["'a' COLLATE UTF8_LCASE", "'A' COLLATE UTF8_LCASE"],
      variant: [`parse_json('{"a": null}')`, "parse_json('{}')"],
      micros: [moment(1), moment(2)],
      rounded: ["9007199254740993L", "9007199254740992D"],
      hollow: ["named_struct('m', map(1, 1))", "if(true, NULL, named_struct('m', map(1, 1)))"],
      ordered: ["array(1, 2)", "array(2, 1)"],
      bytes: ["X'FE'", "X'FF'"],
      spelt: ["'01'", "1"],
      wider: ["1.50", "1.5D"],
      "odd `name`.@": ["1", "2"],
      loaded_at: ["1", "2"],
    };
    const project = new TestProject({
      "lakewright.yml": "name: demo\ntargets: { old: { platform: local, schema_prefix: old_ } }",
      "models/tables/close.yml": "keys: [id]",
      "models/tables/repeats.yml": "keys: [id]\nload: append",
      "models/tables/unrelated.yml": "keys: [id]",
    });
    const repeats = [
      "(1, 'a'), (1, 'b'), (2, 'a'), (3, 'a')",
      "(1, 'a'), (1, 'c'), (2, 'b'), (2, 'b'), (3, 'a'), (3, 'a')",
    ];
    await project.sql(
      ...["old_gold", "gold"].flatMap((schema, side) => {
        const columns = Object.entries(pairs).map(
          ([name, pair]) => `${pair[side]} AS \`${name.replaceAll("`", "``")}\``,
        );
        return [
          `CREATE SCHEMA ${schema}`,
          `CREATE VIEW ${schema}.close AS SELECT 1 AS id, ${columns.join(", ")}`,
          `CREATE VIEW ${schema}.repeats AS SELECT * FROM VALUES ${repeats[side]} AS t(id, name)`,
          `CREATE VIEW ${schema}.unrelated AS SELECT id AS id_${side} FROM range(${2 + side})`,
        ];
      }),
    );
    const found = await diff(project.load(), { against: "old", ignore: ["Loaded_At"] });
    expect(counts(found), JSON.stringify(found)).toEqual({
      "gold.close": "differs 0 0 1",
      "gold.repeats": "differs 3 1 1",
      "gold.unrelated": "differs 1 0 0",
    });
    expect(Object.keys(found[0].columns)).toEqual(Object.keys(pairs).filter((name) => !/wider|loaded_at/.test(name)));
  });

  test("a pull request's job on Databricks builds its sandbox and posts the counts", async () => {
    const dev = await startDatabricks();
    onTestFinished(() => dev.stop());
    const price = (amount) => ({ "models/tables/price.sql": `SELECT 1 AS id, ${amount} AS amount` });
    const project = new TestProject({
      "lakewright.yml": `name: demo\ntargets:\n  dev: ${dev.target()}\n  trial: ${dev.target({ schema_prefix: "{{ branch }}_" })}`,
      "models/tables/price.yml": "keys: [id]",
      ...price(10),
    });
    const origin = temporaryFolder();
    git(origin, "init", "--bare", "--initial-branch=main");
    commit(project.root, "Start");
    for (const line of ["init --ci github", "deploy -t dev", "run -t dev"]) {
      const { code, stderr } = await project.cli(line.split(" "), dev.env);
      expect(code, stderr).toBe(0);
    }
    commit(project.root, "Add the workflow");
    git(project.root, "push", origin, "main");
    const sha = commit(project.write(price(4321)).root, "Raise the price");
    git(project.root, "push", origin, "HEAD:refs/heads/raise");
    const { last } = await runJob("diff", {
      ...{ origin, sha, event: "pull_request" },
      vars: { "vars.LAKEWRIGHT_PACKAGE": "lakewright.tgz", "vars.DATABRICKS_CLIENT_ID": CREDENTIALS.clientId },
      env: {
        ...{ ...dev.env, DATABRICKS_TOKEN: "", GITHUB_HEAD_REF: "raise" },
        ACTIONS_ID_TOKEN_REQUEST_URL: `${dev.host}/github/token?api-version=2.0`,
        ACTIONS_ID_TOKEN_REQUEST_TOKEN: CREDENTIALS.actionsToken,
      },
    });
    expect(last).toMatch(
      /^### Tables of trial against dev[\s\S]*\| gold\.price \| differs \| 0 \| 0 \| 1 \|[\s\S]*amount \(1\)/,
    );
    expect(last).not.toContain("4321");
  });

  test("on Fabric, a sandbox against its lakehouse", async () => {
    const fabric = await startFabric();
    onTestFinished(() => fabric.stop());
    const project = new TestProject({
      "lakewright.yml": `name: demo\ntargets:\n  dev: ${fabric.target()}\n  mine: ${fabric.target({ schema_prefix: "mine_" })}`,
      "models/tables/price.yml": "keys: [id]",
    });
    expect((await project.cli(["deploy", "-t", "mine"], fabric.env)).code).toBe(0);
    for (const [schema, name] of [
      ["gold", "a"],
      ["mine_gold", "A"],
    ]) {
      await fabric.sql(`CREATE SCHEMA ${schema}`);
      await fabric.sql(`CREATE VIEW ${schema}.price AS SELECT 1 AS id, '${name}' AS name`);
    }
    const { code, stdout, stderr } = await project.cli("diff -t mine --against dev --exit-code".split(" "), fabric.env);
    expect([code, stdout], stderr).toEqual([4, expect.stringContaining("~ id=1: name a -> A")]);
  });
});
