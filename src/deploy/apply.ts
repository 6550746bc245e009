/** Writes what a comparison found wanting, in an order that a kill at any point cannot harm. */

import pLimit from "p-limit";
import { CONTRACT_VERSION } from "../contract/constants.ts";
import { LakewrightError, messageOf } from "../errors.ts";
import { shortHash } from "../generator/short-hash.ts";
import type { Revision } from "../git/revision.ts";
import { type DeployLock, LockLost, whoAmI } from "../lock/acquire.ts";
import type { Item, Workspace } from "../platforms/workspace.ts";
import type { Say } from "../say.ts";
import type { Comparison, ReleaseComparison } from "./compare.ts";
import { LATER_RUN_OPTIONS } from "./compatibility.ts";
import { isSettings, itemsOf } from "./desired.ts";
import { itemKey, RECORD_FORMAT, writeLive } from "./record.ts";

const WRITES_AT_ONCE = 6;
/** Past this, the fault is not one item's. */
const MAX_FAILURES = 5;

export interface ApplyOptions {
  prune?: boolean | undefined;
  signal?: AbortSignal | undefined;
  say?: Say | undefined;
}

type Write = Comparison & { wanted: Item };

export const isWrite = (it: Comparison): it is Write => it.wanted !== undefined && it.action !== "unchanged";

export class PlanApplier {
  readonly #workspace: Workspace;
  readonly #comparison: ReleaseComparison;
  readonly #lock: DeployLock;
  readonly #options: ApplyOptions;
  readonly #failures: { item: Comparison; error: unknown }[] = [];

  constructor(workspace: Workspace, comparison: ReleaseComparison, lock: DeployLock, options: ApplyOptions) {
    this.#workspace = workspace;
    this.#comparison = comparison;
    this.#lock = lock;
    this.#options = options;
  }

  async apply(revision: Revision): Promise<void> {
    const { comparisons } = this.#comparison;
    const writes = comparisons.filter(isWrite);
    const notebooks = writes.filter((it) => it.kind === "notebook" && !isSettings(it));
    const others = writes.filter((it) => it.kind !== "notebook");
    let done = 0;
    const write = async (it: Write) => {
      this.#remember(it, await itemsOf(this.#workspace).write(it.wanted, it.live));
      this.#options.say?.(`[${++done}/${writes.length}] ${it.live ? "updated" : "created"} ${it.kind} ${it.name}`);
    };

    await this.#recordIntent();
    if (writes.length > 0) await this.#mark("deploying", revision);
    await this.#each(notebooks, WRITES_AT_ONCE, write);
    await this.#each(others, 1, write);
    if (this.#lock.tookOver) await this.#verify();
    // A run pulls in the settings first, so once they are new, all else that it pulls in is too.
    await this.#each(writes.filter(isSettings), 1, write);
    await this.#save();
    this.#finishOrThrow(`No run starts on ${this.#workspace.target.name} until a deploy ends.`);
    await this.#mark("complete", revision);
    if (this.#options.prune) await this.#prune();
  }

  /** Before any write, so that what a killed deploy made is known as ours. */
  async #recordIntent(): Promise<void> {
    const { record, comparisons } = this.#comparison;
    for (const it of comparisons) {
      if (it.action === "forget") record.items.delete(itemKey(it));
      else if (it.action === "unchanged") this.#remember(it as Write, it.live?.id);
      else if (it.wanted) {
        const intended = [...new Set([...(it.recorded?.intended ?? []), shortHash(it.wanted.content)])];
        const known = it.live && it.recorded ? it.recorded : { kind: it.kind, name: it.name };
        record.items.set(itemKey(it), { ...known, intended });
      }
    }
    await this.#save();
  }

  #remember({ kind, name, wanted }: Write, id: string | undefined): void {
    this.#comparison.record.items.set(itemKey(wanted), { kind, name, id, hash: shortHash(wanted.content) });
  }

  /** Jobs and schedules go before the notebooks that they start. */
  async #prune(): Promise<void> {
    const stale = this.#comparison.comparisons.filter(({ action }) => action === "remove");
    if (stale.length === 0) return;
    const remove = async (it: Comparison) => {
      if (it.live) await itemsOf(this.#workspace).remove(it.live);
      this.#comparison.record.items.delete(itemKey(it));
      this.#options.say?.(`removed ${it.kind} ${it.name}`);
    };
    const isNotebook = ({ kind }: Comparison) => kind === "notebook";
    await this.#each(
      stale.filter((it) => !isNotebook(it)),
      1,
      remove,
    );
    await this.#each(stale.filter(isNotebook), WRITES_AT_ONCE, remove);
    await this.#save();
    this.#finishOrThrow("The deployment itself is complete.");
  }

  /** The deploy whose hold was cleared may not have been dead, and its last write may have landed after ours. */
  async #verify(): Promise<void> {
    if (this.#failures.length > 0 || this.#options.signal?.aborted) return;
    const { record, comparisons } = this.#comparison;
    const ours = comparisons.filter((it) => it.wanted && !isSettings(it));
    const found = await itemsOf(this.#workspace).read(ours.map((it) => record.items.get(itemKey(it)) ?? it));
    for (const [index, item] of ours.entries())
      if (found[index]?.content !== item.wanted?.content)
        this.#failures.push({ item, error: "the deploy whose hold was cleared has written it meanwhile" });
  }

  /** One item's failure does not stop the rest of its batch, but it stops the later ones. */
  async #each<T extends Comparison>(items: T[], atOnce: number, work: (item: T) => Promise<void>): Promise<void> {
    if (this.#failures.length > 0) return;
    await pLimit(atOnce).map(items, async (item) => {
      if (this.#options.signal?.aborted || this.#failures.length >= MAX_FAILURES) return;
      try {
        await this.#lock.check();
        await work(item);
      } catch (error) {
        this.#failures.push({ item, error });
      }
    });
  }

  async #save(): Promise<void> {
    try {
      await this.#lock.check();
      await this.#comparison.record.save();
    } catch (error) {
      // The intent is on record already, and an item's own failure says more.
      if (error instanceof LockLost || this.#failures.length === 0) throw error;
    }
  }

  async #mark(state: "deploying" | "complete", { commit, uncommitted }: Revision): Promise<void> {
    const { deployment, fingerprint, rendering } = this.#comparison.desired;
    await this.#lock.check();
    await writeLive(this.#workspace, this.#comparison.state, {
      format: RECORD_FORMAT,
      contract: CONTRACT_VERSION,
      run_options: Object.keys(LATER_RUN_OPTIONS),
      state,
      deployment,
      fingerprint,
      rendering,
      commit,
      dirty: uncommitted.length > 0,
      by: whoAmI(),
      at: new Date().toISOString(),
    });
  }

  #finishOrThrow(standing: string): void {
    const advice = `${standing} Deploy again: it sends only what is missing.`;
    const [first] = this.#failures;
    if (first) {
      const names = new Map<string, string[]>();
      for (const { item, error } of this.#failures)
        names.set(messageOf(error), [...(names.get(messageOf(error)) ?? []), `${item.kind} ${item.name}`]);
      const lines = [...names].map(([message, items]) => `could not deploy ${items.join(", ")}: ${message}`);
      const hint = first.error instanceof LakewrightError ? first.error.hint : undefined;
      throw new LakewrightError(lines.join("\n"), [hint, advice].filter(Boolean).join(" "));
    }
    if (this.#options.signal?.aborted) throw new LakewrightError("the deploy was interrupted", advice);
  }
}
