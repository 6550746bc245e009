import { expect, test } from "vitest";
import { planMarkdown, planText } from "../../../src/cli/show-plan.ts";
import { deploymentNotice } from "../../../src/deploy/stale-deployment.ts";
import { undeploy } from "../../../src/deploy/undeploy.ts";
import { TestProject } from "../../support/project.ts";
import { Memory, STATE } from "./memory.ts";

const projectOf = (tables) =>
  new TestProject(
    Object.fromEntries(Object.entries(tables).map(([name, id]) => [`models/tables/${name}.sql`, `SELECT ${id} AS id`])),
  ).load();
const [first, second] = [projectOf({ a: 1, b: 1 }), projectOf({ a: 2, c: 2 })];

async function deployed(project = first, options = {}) {
  const memory = new Memory();
  await memory.deploy(project, options);
  memory.writes.length = 0;
  return memory;
}

/** Starts a deploy, and holds it before the write that `pattern` matches. */
async function paused(memory, project, pattern, options = {}) {
  const gate = {};
  const opened = new Promise((open) => Object.assign(gate, { open }));
  await new Promise((reached) => {
    const before = (line) => pattern.test(line) && (reached() ?? opened);
    gate.ended = memory.deploy(project, options, { before }).catch((error) => error);
  });
  return gate;
}

test("of 250 entities, an unchanged deploy writes nothing at all, and one change writes three notebooks", async () => {
  const tables = Object.fromEntries(Array.from({ length: 250 }, (_, index) => [`t${index}`, 1]));
  const project = projectOf(tables);
  const memory = await deployed(project);
  expect(await memory.deploy(project)).toMatchObject({ written: 0, differs: false });
  expect(memory.writes).toEqual([]);
  await memory.deploy(projectOf({ ...tables, t7: 2 }));
  expect(memory.writes.filter((line) => line.startsWith("write"))).toEqual([
    "write tables/t7",
    expect.stringMatching(/^write lakewright\/steps_\d$/),
    "write lakewright/settings",
  ]);
});

test("what is no longer defined goes only on request, and someone's own notebook never", async () => {
  const memory = await deployed();
  memory.add("tables/scratch", "mine");
  expect(await memory.changes(second)).toEqual([
    ...[
      "create tables/c",
      "remove tables/b",
      "update lakewright/settings",
      "update lakewright/steps",
      "update tables/a",
    ],
  ]);
  expect(memory.writes).toEqual([]);
  await memory.deploy(second);
  expect(await memory.changes(second)).toEqual(["remove tables/b"]);
  expect(await memory.deploy(second, { prune: true })).toMatchObject({ written: 0, removed: 1 });
  expect(memory.contents()).toEqual({ ...(await deployed(second)).contents(), "tables/scratch": "mine" });
  expect(await undeploy(second, memory.open())).toContain("notebook tables/c");
  expect([memory.contents(), [...memory.files]]).toEqual([{ "tables/scratch": "mine" }, []]);
});

test("a deleted notebook comes back; an edited one stops the whole deploy until it is forced", async () => {
  const memory = await deployed();
  const before = memory.contents();
  memory.items.delete("tables/a");
  memory.items.get("tables/b").content += "print('```<b>')\n";
  const plan = await memory.plan(first);
  expect(planText(plan)).toMatch(/create: notebook tables\/a \(deleted in the workspace\)\n! edited in the workspace/);
  expect(planMarkdown(plan)).toMatch(/````diff\n[^`]*-print\('```<b>'\)\n````/);
  await expect(memory.deploy(first)).rejects.toThrow("someone has edited notebook tables/b");
  await expect(memory.deploy(second, { prune: true })).rejects.toThrow("someone has edited notebook tables/b");
  expect(memory.writes).toEqual([]);
  await memory.deploy(first, { force: true });
  expect(memory.contents()).toEqual(before);
});

test("an item that we did not create is neither overwritten nor pruned, even with force", async () => {
  const memory = await deployed();
  memory.add("tables/c", "theirs");
  await expect(memory.deploy(second, { force: true })).rejects.toThrow("already has notebook tables/c");
  memory.items.delete("tables/c");
  memory.add("tables/b", "theirs, where ours once was");
  await memory.deploy(second, { force: true, prune: true });
  expect(memory.contents()["tables/b"]).toBe("theirs, where ours once was");
});

test("a rename, back again, then by case alone, leaves one notebook each time", async () => {
  const memory = new Memory();
  for (const name of ["dim_shop", "dim_store", "dim_shop", "Dim_Shop"]) {
    memory.writes.length = 0;
    await memory.deploy(projectOf({ [name]: 1 }), { prune: true });
    expect(Object.keys(memory.contents()).filter((path) => path.startsWith("tables/"))).toEqual([`tables/${name}`]);
  }
  expect(memory.writes.filter((line) => line.startsWith("remove"))).toEqual([]);
});

test("a deploy killed before or during any write admits no run on a mix, and the next deploy ends clean", async () => {
  const third = projectOf({ a: 3, d: 3 });
  const [old, intended, final] = await Promise.all(
    [first, second, third].map(async (it) => (await deployed(it)).contents()),
  );
  const whole = await deployed();
  await whole.deploy(second, { prune: true });
  for (let killAt = 1; killAt < whole.writes.length; killAt++) {
    for (const cutShort of [false, true]) {
      const memory = await deployed();
      await expect(memory.deploy(second, { prune: true }, { killAt, cutShort })).rejects.toThrow();
      if (memory.admitsRun())
        expect([old, intended, { ...intended, "tables/b": old["tables/b"] }]).toContainEqual(memory.contents());
      memory.expireLocks();
      await memory.deploy(third, { prune: true });
      expect(memory.contents(), `killed at ${whole.writes[killAt - 1]}`).toEqual(final);
      expect(memory.admitsRun()).toBe(true);
    }
  }
});

test("a failed item is named, no run starts, and a rerun sends only what is missing", async () => {
  const memory = new Memory();
  const before = (line) => line === "write tables/a" && Promise.reject(new Error("refused"));
  await expect(memory.deploy(first, {}, { before })).rejects.toThrow("could not deploy notebook tables/a: refused");
  await expect(deploymentNotice(first, memory.open())).rejects.toThrow("has not finished");
  expect(await memory.changes(first)).toEqual(["create lakewright/settings", "create tables/a"]);
  expect(await memory.deploy(first)).toMatchObject({ written: 2 });
});

test("two deploys that start together never interleave", async () => {
  const memory = new Memory();
  const results = await Promise.allSettled([first, second].map((it) => memory.deploy(it, { prune: true })));
  const winners = await Promise.all(
    [first, second].filter((_, index) => results[index].value).map(async (it) => (await deployed(it)).contents()),
  );
  expect(winners).toContainEqual(memory.contents());
  expect(memory.admitsRun()).toBe(true);
});

test("the loser learns who holds the target, and a holder that is cleared writes no more", async () => {
  const memory = await deployed();
  const holder = await paused(memory, second, /write lakewright\/settings/, { commit: "abcdef0123" });
  for (const [path, text] of memory.files) memory.files.set(path, text.replace(/"since":[\d.]+/, '"since":60'));
  await expect(memory.deploy(first)).rejects.toThrow(/held by deploy abcdef0, started by \S+ at 1970-01-01T00:01:00Z/);
  await memory.deploy(first, { unlock: true, prune: true });
  holder.open();
  expect((await holder.ended).message).toMatch("someone cleared this deploy's hold");
  // The write that it had under way has landed, and the marker gives that away.
  expect(memory.admitsRun()).toBe(false);
  await expect(memory.deploy(first, { force: true })).resolves.toMatchObject({ written: 1 });
  expect(memory.admitsRun()).toBe(true);
});

test("a run's hold is waited for, and never cleared", async () => {
  const memory = await deployed();
  const claim = { kind: "run", id: "r1", by: "the workspace", since: 60, expires: Date.now() / 1000 + 100 };
  memory.files.set(`${STATE}/lease/r1-0.json`, JSON.stringify(claim));
  await expect(memory.deploy(second, { unlock: true })).rejects.toThrow("held by run r1, started by the workspace");
  const say = (line) => line.startsWith("Waiting for run r1") && memory.expireLocks();
  await expect(memory.deploy(second, { wait: 30, say })).resolves.toMatchObject({ written: 4 });
});

test("only the plan that was approved is applied", async () => {
  const memory = await deployed();
  const approve = () => void memory.add("tables/a", "edited while the question was open");
  await expect(memory.deploy(second, { approve, force: true })).rejects.toThrow("has changed since the plan was made");
  expect(memory.writes.filter((line) => !line.includes("/lease/"))).toEqual([]);
});

test("a new commit of the same notebooks is recorded, and is no difference", async () => {
  const memory = await deployed(first, { commit: "1".repeat(40) });
  const plan = await memory.plan(first, "2".repeat(40));
  expect(plan).toMatchObject({ differs: false, changes: [{ note: "only records the commit" }] });
  await memory.deploy(first, { commit: "2".repeat(40) });
  expect(memory.contents()["lakewright/settings"]).toContain('"commit": "2222222"');
  expect(await deploymentNotice(first, memory.open())).toBeUndefined();
  expect(await deploymentNotice(second, memory.open())).toMatch("(commit 2222222) is behind this checkout");
  await expect(deploymentNotice(first, new Memory().open())).rejects.toThrow("demo is not deployed to dev");
});

test("a record of a later format is refused", async () => {
  const memory = new Memory();
  memory.files.set(`${STATE}/record.1.json`, '{"format": 2}');
  await expect(memory.deploy(first)).rejects.toThrow("deployed by a newer Lakewright");
});
