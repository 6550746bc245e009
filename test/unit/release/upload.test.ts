import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { upload } from "../../../src/run/upload.ts";
import { doctor } from "../../../src/verify/doctor.ts";
import { TestProject } from "../../support/project.ts";
import { site } from "../databricks/site.ts";

const columns = "columns: { id: int }\n";
const project = new TestProject({
  "models/formats/customer.yml": columns,
  "models/formats/customer_note.yml": columns,
  "models/formats/price.yml": `files: "landing/prices/{supplier}/*.csv"\n${columns}`,
  ...Object.fromEntries(["customer_1.csv", "may.csv", "customer_note.csv", "b/may.csv"].map((name) => [name, name])),
});
const send = async (format, names, into) =>
  (await upload(project.load(), { format, into, files: names.map((name) => project.path(name)) })).map((it) => it.path);

test("files land under a name that their format, and no other, will take", async () => {
  expect(await send("customer", ["customer_1.csv", "customer_note.csv"])).toEqual([
    "landing/customer_1.csv",
    "landing/customer_customer_note.csv",
  ]);
  expect(await send("price", ["may.csv"], "acme")).toEqual(["landing/prices/acme/may.csv"]);
  expect(project.read("files/landing/prices/acme/may.csv")).toBe("may.csv");
});

test.each([
  ["customer", ["may.csv", "customer_1.csv"], undefined, "landing/customer_1.csv is already there"],
  ["customer", ["may.csv", "b/may.csv"], undefined, "would both land as landing/customer_may.csv"],
  ["customer", ["may.csv", "missing.csv"], undefined, "there is no file"],
  ["customer", ["may.csv", "b"], undefined, "is not a file"],
  ["custmer", ["may.csv"], undefined, 'there is no format "custmer"'],
  ["price", ["may.csv"], undefined, "so it would not load landing/prices/may.csv"],
  ["price", ["may.csv"], "../../bronze", "is not a folder under landing/prices/"],
])("%s %j into %s is refused before anything is sent", async (format, names, into, message) => {
  await expect(send(format, names, into)).rejects.toThrow(message);
  expect(existsSync(project.path("files/landing/customer_may.csv"))).toBe(false);
});

test("doctor adds the state of the deployment, and reports a target that cannot be opened", async () => {
  const { project, on, configure } = await site({ target: { branch: "main" } });
  const findings = await doctor(project.load(), on);
  expect(findings.slice(-3).map(({ check, status }) => `${check} ${status}`)).toEqual([
    ...["deployment warning", "lease ok", "branch warning"],
  ]);
  configure({ profile: "missing" });
  expect(await doctor(project.load(), on)).toMatchObject([{ check: "target", status: "failed" }]);
});
