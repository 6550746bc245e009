import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cachePath } from "../../../src/platforms/local/cache.ts";

const VERSION = "1.7.12";

export const NO_ACTIONLINT = "needs actionlint, or micromamba or Go to install it with";

const has = (program, flag) => spawnSync(program, [flag]).status === 0;

/** The program, installed once from conda-forge or its makers' Go module. Undefined where neither is possible. */
export function actionlint() {
  const folder = cachePath(`actionlint-${VERSION}`);
  const program = `${folder}/bin/actionlint`;
  if (existsSync(program)) return program;
  if (has("actionlint", "-version")) return "actionlint";
  if (has("micromamba", "--version"))
    execFileSync("micromamba", ["create", "-y", "-q", "-p", folder, "-c", "conda-forge", `actionlint=${VERSION}`]);
  else if (has("go", "version"))
    execFileSync("go", ["install", `github.com/rhysd/actionlint/cmd/actionlint@v${VERSION}`], {
      env: { ...process.env, GOBIN: `${folder}/bin` },
    });
  else return undefined;
  return program;
}
