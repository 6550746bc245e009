import { posix } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { bundleFiles } from "../../../src/deploy/bundles.ts";
import { renderFiles } from "../../../src/generator/render.ts";
import { TestProject } from "../../support/project.ts";

const project = new TestProject({
  "lakewright.yml": `name: demo
jobs:
  ends: { select: [a, c], trigger: { file_arrival: true } }
targets:
  dev:
    platform: databricks
    host: \${A_HOST_THAT_IS_NOT_SET}
    catalog: dev
    files: /Volumes/dev/raw/files
    folder: /Workspace/Lake
    compute: { cluster_id: abc }
    trigger: { cron: "0 5 * * *" }
`,
  "models/tables/a.sql": "SELECT 1 AS id",
  "models/tables/b.sql": "SELECT * FROM gold.a",
  "models/tables/c.sql": "SELECT * FROM gold.b",
});
const files = await bundleFiles(project.load());
const { targets, resources } = parse(files.get("bundle-dev/databricks.yml"));
const order = ({ tasks }) => tasks.map((task) => [task.task_key, ...(task.depends_on ?? []).map((it) => it.task_key)]);

test("each entity is a task after those that it needs, even through one that the job leaves out", () => {
  expect(order(resources.jobs.demo)).toEqual([["a"], ["b", "a"], ["c", "b"]]);
  expect(order(resources.jobs.demo_ends)).toEqual([["a"], ["c", "a"]]);
  expect(resources.jobs.demo.schedule.quartz_cron_expression).toBe("0 0 5 * * ?");
  expect(resources.jobs.demo_ends.trigger.file_arrival.url).toBe("/Volumes/dev/raw/files/landing/");
  expect(resources.jobs.demo.tasks[0].existing_cluster_id).toBe("abc");
});

test("the tasks' notebooks are the rendered bytes, and all that they pull in is in the bundle", () => {
  const rendered = renderFiles(project.load());
  for (const { notebook_task } of resources.jobs.demo.tasks) {
    const path = posix.join("bundle-dev", notebook_task.notebook_path);
    expect(files.get(path)).toBe(rendered.get(posix.join("databricks", notebook_task.notebook_path)));
    const pulled = [...files.get(path).matchAll(/%run (\S+)/g)].map(([, to]) => posix.join(path, "..", `${to}.py`));
    expect([...files.keys()]).toEqual(expect.arrayContaining([...pulled, "bundle-dev/lakewright/settings.py"]));
  }
  expect(targets.dev.workspace).toEqual({ root_path: "/Workspace/Lake.bundle" });
  expect(files.get("bundle-dev/lakewright/settings.py")).toContain('"/Workspace/Lake.bundle/files"');
});

test("render --bundle writes it, and a project without a Databricks target is told so", async () => {
  expect((await project.cli(["render", "--bundle"])).stdout).toContain("Bundle: dist-notebooks/bundle-dev/");
  expect(project.read("dist-notebooks/bundle-dev/databricks.yml")).toBe(files.get("bundle-dev/databricks.yml"));
  await expect(bundleFiles(new TestProject().load())).rejects.toThrow("no Databricks target is defined");
});
