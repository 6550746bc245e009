/** Holds a target for a deploy, by the steps that templates/runtime/run/lock.py describes. */

import { randomBytes } from "node:crypto";
import { hostname, userInfo } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { LOCK_SECONDS } from "../contract/constants.ts";
import type { LockFile } from "../contract/state.ts";
import { LakewrightError } from "../errors.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Say } from "../say.ts";
import { lockHolders } from "./holders.ts";

export class LockLost extends LakewrightError {}

export interface LockOptions {
  /** Seconds to wait for a target that is held. Default: none. */
  wait?: number | undefined;
  /** Clears the lock of another deploy, which the user knows to be dead. */
  unlock?: boolean | undefined;
  signal?: AbortSignal | undefined;
  say?: Say | undefined;
}

const now = () => Date.now() / 1000;

export function holderText({ kind, id, by, since }: LockFile): string {
  return `${kind} ${id}, started by ${by} at ${new Date(since * 1000).toISOString().replace(/\.\d+/, "")}`;
}

export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return hostname(); // a container's user may have no name
  }
}

export class DeployLock {
  /** Whether another deploy's lock was cleared to get this one. That deploy may have had a write under way. */
  tookOver = false;
  readonly #workspace: Workspace;
  readonly #state: string;
  readonly #path: string;
  readonly #lockFile: LockFile;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<void> = Promise.resolve();

  constructor(workspace: Workspace, state: string, id: string) {
    this.#workspace = workspace;
    this.#state = state;
    this.#path = `${state}/lease/${id}-${randomBytes(4).toString("hex")}.json`;
    this.#lockFile = { kind: "deploy", id, by: whoAmI(), since: now(), expires: 0 };
  }

  async acquire({ wait = 0, unlock, signal, say }: LockOptions): Promise<void> {
    if (unlock) await this.#clearDeploys(say);
    const giveUp = now() + wait;
    let announced: string | undefined;
    for (let attempt = 0; ; attempt++) {
      await this.#write();
      const rival = (await lockHolders(this.#workspace, this.#state)).find(({ path }) => path !== this.#path);
      if (!rival) break;
      await this.#workspace.files.remove(this.#path);
      const justArrived = now() - rival.since < 2 && attempt < 5; // it may be withdrawing too
      if (signal?.aborted || (now() >= giveUp && !justArrived)) throw this.#refusal(rival);
      if (!justArrived && announced !== rival.id) {
        say?.(`Waiting for ${holderText(rival)}.`);
        announced = rival.id;
      }
      await sleep(justArrived ? 50 + Math.random() * 450 : 1000 + Math.random() * 1000 * Math.min(14, attempt));
    }
    this.#timer = setInterval(() => this.#renew(), (LOCK_SECONDS / 9) * 1000).unref();
  }

  /** Called before each write: a holder whose lock has lapsed, or was cleared, must not go on. */
  async check(): Promise<void> {
    const hint = "Run `lakewright plan` to see where it stands, then deploy again.";
    const { name } = this.#workspace.target;
    if (now() > this.#lockFile.expires - LOCK_SECONDS / 6)
      throw new LockLost(`this deploy could not renew its hold on ${name}, so it stopped`, hint);
    if ((await this.#workspace.files.read(this.#path)) === undefined)
      throw new LockLost(`someone cleared this deploy's hold on ${name}, so it stopped`, hint);
  }

  /** Never fails: a lock that stays behind expires by itself. */
  async release(): Promise<void> {
    clearInterval(this.#timer);
    await this.#renewal;
    await this.#workspace.files.remove(this.#path).catch(() => {});
  }

  #renew(): void {
    this.#renewal = this.#renewal
      .then(() => this.check())
      .then(() => this.#write())
      .catch(() => {}); // the next check notices when this keeps failing
  }

  async #write(): Promise<void> {
    const expires = now() + LOCK_SECONDS;
    await this.#workspace.files.write(this.#path, JSON.stringify({ ...this.#lockFile, expires }));
    this.#lockFile.expires = expires;
  }

  async #clearDeploys(say: Say | undefined): Promise<void> {
    for (const holder of await lockHolders(this.#workspace, this.#state)) {
      if (holder.kind !== "deploy") continue;
      await this.#workspace.files.remove(holder.path);
      this.tookOver = true;
      say?.(`Cleared the hold of ${holderText(holder)}.`);
    }
  }

  #refusal(rival: LockFile): LakewrightError {
    const ifDead =
      rival.kind === "deploy"
        ? "If that deploy is dead, add --unlock."
        : `The hold of a run that has died lapses within ${LOCK_SECONDS / 60} minutes.`;
    return new LakewrightError(
      `the target ${this.#workspace.target.name} is held by ${holderText(rival)}`,
      `Try again when it has ended, or add --wait <seconds>. ${ifDead}`,
    );
  }
}
