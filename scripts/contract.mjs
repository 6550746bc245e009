// Writes templates/runtime/contract/ from the schemas in src/contract/. With --check, fails if it is stale.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { pythonPackage } from "./contract/python-package.mjs";
import "./tools.mjs";

const SCHEMAS = "src/contract";
const PACKAGE = "templates/runtime/contract";

const wanted = pythonPackage(await loadModules());
const present = existsSync(PACKAGE) ? readdirSync(PACKAGE).filter((file) => file.endsWith(".py")) : [];
const read = (file) => (present.includes(file) ? readFileSync(`${PACKAGE}/${file}`, "utf8") : undefined);
const stale = [...new Set([...present, ...wanted.keys()])].filter((file) => read(file) !== wanted.get(file));

if (!process.argv.includes("--check")) {
  mkdirSync(PACKAGE, { recursive: true });
  for (const file of stale) {
    if (wanted.has(file)) writeFileSync(`${PACKAGE}/${file}`, wanted.get(file));
    else rmSync(`${PACKAGE}/${file}`);
  }
} else if (stale.length > 0) {
  console.error(`${PACKAGE} differs from ${SCHEMAS} in ${stale.join(", ")}. Run: node scripts/contract.mjs`);
  process.exit(1);
}

/** Each module's name, the first line of its opening comment, and its exports in the order of its source. */
async function loadModules() {
  const names = readdirSync(SCHEMAS)
    .filter((file) => file.endsWith(".ts"))
    .map((file) => file.replace(/\.ts$/, ""))
    .sort();
  const contents = names.map((name) => `export * as ${name} from "./${name}.ts";`).join("\n");
  const stdin = { contents, resolveDir: SCHEMAS };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", platform: "node", write: false });
  const loaded = await import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].text).toString("base64")}`);
  return names.map((name) => {
    const source = readFileSync(`${SCHEMAS}/${name}.ts`, "utf8");
    const exported = [...source.matchAll(/^export const (\w+)/gm)].map(([, key]) => [key, loaded[name][key]]);
    return { name, summary: /^\/\*\* (.*) \*\//.exec(source)[1], exported };
  });
}
