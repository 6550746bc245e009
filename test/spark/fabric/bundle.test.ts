import { expect, test } from "vitest";
import { bundleFiles } from "../../../src/deploy/bundles.ts";
import { ON_PROD, projectOnFabric } from "../../support/stand-ins/fabric/project.ts";

test("a bundle that another tool has published runs on its own binding and settings", async () => {
  const { fabric, project } = await projectOnFabric({ onJob: undefined });
  fabric.addLakehouse();
  const files = await bundleFiles(project.load(), ON_PROD);
  for (const [path, text] of [...files].filter(([path]) => path.endsWith("/.platform"))) {
    const { displayName } = JSON.parse(text).metadata;
    expect(path.split("/").at(-2)).toBe(`${displayName}.Notebook`);
    fabric.addNotebook(displayName).source = files.get(path.replace(".platform", "notebook-content.py"));
  }
  expect((await fabric.runNotebook("demo_a")).failureReason).toBeNull();
  expect(await fabric.sql("SELECT n FROM gold.a")).toEqual([{ n: 1 }]);
});
