/** Files that are still being written, files that are sent again, and very many files. */
import { utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { filesIn, land, outcomesOf, projectOf, tablesOf } from "./landing.ts";

const append = (name, more) => ({
  files: `landing/${name}/*`,
  load: "append",
  columns: { id: "int", v: "string" },
  ...more,
});

test("a young file waits, and one that is sent again takes the place of its own rows only", async () => {
  const project = projectOf({
    slow: append("slow", { settle: "1h" }),
    resent: append("resent", { resend: "replace" }),
  });
  project.write({ "files/landing/slow/a.csv": "id,v\n1,x\n" });
  land(project, {
    "slow/old.csv": "id,v\n9,x\n",
    "resent/a.csv": "id,v\n1,x\n2,\n2,\n",
    "resent/b.csv": "id,v\n1,x\n2,\n",
  });
  const first = await project.runOk();
  expect(outcomesOf(first.step.slow)).toEqual({ "old.csv": "loaded" });
  expect(first.step.slow.notes).toEqual([expect.stringMatching(/settle.*a\.csv/)]);
  expect(filesIn(project, "landing")).toEqual(["slow/a.csv"]);

  project.write({ "files/landing/slow/a.csv": "id,v\n1,x\n2,y\n" });
  utimesSync(project.path("files/landing/slow/a.csv"), Date.now() / 1000 - 3601, Date.now() / 1000 - 3601);
  land(project, { "resent/a.csv": "id,v\n1,x\n3,z\n", "resent/b.csv": "id,v\n1,x\n2,\n" });
  const { step } = await project.runOk();
  expect(step.resent).toMatchObject({ inserted: 2, deleted: 3, writes: [{ version_before: 0, version_after: 1 }] });
  expect(outcomesOf(step.resent)).toEqual({ "a.csv": "loaded", "b.csv": "already_loaded" });
  const right = { slow: ["1|x", "2|y", "9|x"], resent: ["1|x", "1|x", "2|-", "3|z"] };
  expect(await tablesOf(project, ["slow", "resent"])).toEqual(right);

  await project.runOk({ fullRefresh: true });
  expect(await tablesOf(project, ["slow", "resent"])).toEqual(right);

  land(project, { "resent/c.csv": "id,v\n1,c\n", "resent/d.csv": "id,v\n1,d\n" });
  await project.runOk({ select: ["resent"] });
  project.write({
    "models/formats/resent.yml": JSON.stringify(append("resent", { resend: "replace", columns: { id: "int" } })),
  });
  land(project, { "resent/c.csv": "id\n9\n" });
  await project.runOk({ select: ["resent"] });
  expect((await tablesOf(project, ["resent"])).resent).toEqual(["1|d", ...right.resent, "9|-"]);
});
