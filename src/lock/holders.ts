/** Reads who holds a target. templates/runtime/run/lock.py describes the protocol. */
import { LOCK_SECONDS } from "../contract/constants.ts";
import type { LockFile } from "../contract/state.ts";
import type { Workspace } from "../platforms/workspace.ts";

/** Undefined for a file that is missing or half written. */
export async function readJson<T>({ files }: Pick<Workspace, "files">, path: string): Promise<T | undefined> {
  const text = await files.read(path);
  try {
    return JSON.parse(text ?? "") as T;
  } catch {
    return undefined;
  }
}

/** The lock files that have not expired, each with its path. One that cannot be read is judged by its age. */
export async function lockHolders(workspace: Workspace, state: string): Promise<(LockFile & { path: string })[]> {
  const live = [];
  for (const { name, modifiedMs } of await workspace.files.list(`${state}/lease`)) {
    const path = `${state}/lease/${name}`;
    const since = modifiedMs / 1000;
    const holder = (await readJson<LockFile>(workspace, path)) ?? {
      kind: "run" as const,
      id: name.replace(/-[^-]*$/, ""),
      by: "someone",
      since,
      expires: since + LOCK_SECONDS,
    };
    if (holder.expires * 1000 > Date.now() && !(await workspace.isDead?.(holder))) live.push({ ...holder, path });
  }
  return live;
}
