/** A secret that a stage notebook fetched reaches no message and no file. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

const SECRET = "hunter2hunter2 'q\"\\/\nsecond-line-hunter2";

/** Stands for a vault that answers the stage notebook, and not its caller. */
const ONLY_FOR_STAGES = `
def prepare(namespace, options):
    readers, name = (namespace["dbutils"].secrets, "get") if "dbutils" in namespace else (namespace["notebookutils"].credentials, "getSecret")
    read = getattr(readers, name)
    def guarded(scope, key):
        if scope == "private" and "write_stage" not in namespace:
            raise PermissionError("denied")
        return read(scope, key)
    setattr(readers, name, guarded)
`;

test.each([
  ["databricks", "dbutils.secrets.get"],
  ["fabric", "mssparkutils.credentials.getSecret"],
])("on %s", async (notebooks, fetch) => {
  const stages = {
    raises: `raise KeyError(${fetch}("s", key="a"))`,
    long: `raise ValueError("x" * 1988 + ${fetch}("s", "b"))`,
    exits: `dbutils.notebook.exit("Refused " + ${fetch}("s", "c"))`,
    withheld: `raise ValueError(${fetch}("private", "d"))`,
    missing: `${fetch}("s", "absent")`,
    prints: `import sys\nsecret = ${fetch}("s", "a")\nprint("Got", secret)\nsys.stdout.write(secret)\nsys.stdout.flush()\nraise ValueError(secret[:12] + "...")`,
  };
  const project = new TestProject({
    "lakewright.yml": `name: demo\ntargets: { local: { platform: local, notebooks: ${notebooks} } }`,
    "vault.py": ONLY_FOR_STAGES,
  });
  project.write({ ".lakewright/local/plugins.json": JSON.stringify([{ file: project.path("vault.py") }]) });
  for (const [name, code] of Object.entries(stages))
    project.write({ [`models/tables/${name}.py`]: code, [`models/tables/${name}.yml`]: "depends_on: []" });
  const env = Object.fromEntries([..."ABCD"].map((key) => [`LAKEWRIGHT_SECRET_${key}`, key + SECRET]));
  const ended = await project.cli(["run", "--json"], env);

  const error = Object.fromEntries(ended.json().steps.map((step) => [step.name, step.error]));
  expect(error.raises).toMatch(/KeyError: '\[secret\]'$/);
  expect(error.long).toMatch(/x\[secret\]$/);
  expect(error.exits).toMatch(/Refused \[secret\]$/);
  expect(error.withheld).toMatch(/message is withheld/);
  expect(error.missing).toMatch(/LAKEWRIGHT_SECRET_ABSENT/);
  expect(error.prints).toMatch(/ValueError: \[secret\]\.\.\.$/);
  expect(project.read(".lakewright/local/last-run.log")).toContain("Got [secret]");
  expect(ended.stdout + ended.stderr).not.toContain("hunter2");
  const files = [project.root, process.env.LAKEWRIGHT_ENGINE]
    .flatMap((folder) => readdirSync(folder, { recursive: folder === project.root, withFileTypes: true }))
    .flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : []));
  expect(files.filter((file) => readFileSync(file).includes("hunter2"))).toEqual([]);
});
