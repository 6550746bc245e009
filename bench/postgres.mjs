// A PostgreSQL on loopback, and a proxy in front of it that delays each way.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serverSupport } from "./test-support.mjs";

const NOBODY = 65534;

export async function withPostgres(roundTripMs, use) {
  const { freePort, isRoot, programs, serve } = await serverSupport();
  const bin = await programs(["initdb", "postgres", "psql"], { debian: ["postgresql"], conda: "postgresql" });
  const [folder, port] = [mkdtempSync(join(tmpdir(), "lakewright-bench-")), await freePort()];
  const owner = isRoot ? NOBODY : undefined;
  const options = { cwd: folder, uid: owner, gid: owner };
  if (isRoot) chownSync(folder, NOBODY, NOBODY);
  execFileSync(bin.initdb, ["-D", folder, "-U", "bench", "-A", "trust", "-N"], options);
  const sql = (input) =>
    execFileSync(bin.psql, ["-Xq", "-vON_ERROR_STOP=1", `postgresql://bench@127.0.0.1:${port}/postgres`], {
      input,
      stdio: "pipe",
    });
  const stop = await serve(
    bin.postgres,
    ["-D", folder, "-p", String(port), "-h", "127.0.0.1", "-k", "", "-F"],
    options,
    "SIGINT",
    () => sql("SELECT 1"),
  );

  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on("data", (bytes) => setTimeout(() => to.write(bytes), roundTripMs / 2));
      from.on("close", () => setTimeout(() => to.end(), roundTripMs / 2)).on("error", () => {});
    }
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const url = (at) => `jdbc:postgresql://127.0.0.1:${at}/postgres`;
  try {
    return await use({ sql, direct: url(port), delayed: url(proxy.address().port) });
  } finally {
    proxy.close();
    await stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
