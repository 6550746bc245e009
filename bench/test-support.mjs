// The tests' helpers for running servers. They are TypeScript, so they are bundled first.
import { resolve } from "node:path";
import { build } from "esbuild";

export async function serverSupport() {
  const outfile = resolve(".lakewright/bench-programs.mjs");
  const entryPoints = ["test/support/databases/programs.ts"];
  await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm" });
  return import(outfile);
}
