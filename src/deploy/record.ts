/** What a target remembers of its deployments, in its state folder. */
import type { LiveDeployment } from "../contract/state.ts";
import { LakewrightError } from "../errors.ts";
import { readJson } from "../lock/holders.ts";
import type { ItemRef, Workspace } from "../platforms/workspace.ts";

export const RECORD_FORMAT = 1;

export interface RecordedItem extends ItemRef {
  /** Of the content that we last wrote. */
  hash?: string | undefined;
  /** Of content that a deploy set out to write, and may have written before it was killed. */
  intended?: string[] | undefined;
}

interface Saved {
  format: number;
  sequence: number;
  items: RecordedItem[];
}

export const itemKey = ({ kind, name }: ItemRef): string => `${kind} ${name.toLowerCase()}`;

/** The items that we made. Saves alternate between two files, so a kill in mid-write leaves the one before. */
export class DeploymentRecord {
  readonly items: Map<string, RecordedItem>;
  sequence: number;
  readonly #workspace: Workspace;
  readonly #state: string;

  private constructor(workspace: Workspace, state: string, saved: Saved | undefined) {
    this.items = new Map(saved?.items.map((item) => [itemKey(item), item]));
    this.sequence = saved?.sequence ?? 0;
    this.#workspace = workspace;
    this.#state = state;
  }

  static async read(workspace: Workspace, state: string): Promise<DeploymentRecord> {
    const slots = await Promise.all([0, 1].map((slot) => readJson<Saved>(workspace, `${state}/record.${slot}.json`)));
    for (const saved of slots) checkFormat(workspace, saved);
    const whole = slots.filter((saved): saved is Saved => Array.isArray(saved?.items));
    return new DeploymentRecord(workspace, state, whole.sort((a, b) => b.sequence - a.sequence)[0]);
  }

  async save(): Promise<void> {
    const saved: Saved = { format: RECORD_FORMAT, sequence: this.sequence + 1, items: [...this.items.values()] };
    await this.#workspace.files.write(`${this.#state}/record.${saved.sequence % 2}.json`, JSON.stringify(saved));
    this.sequence = saved.sequence;
  }
}

/** Undefined where nothing was ever deployed, or a deploy was killed while it wrote this. */
export async function readLive(workspace: Workspace, state: string): Promise<LiveDeployment | undefined> {
  const live = await readJson<LiveDeployment>(workspace, `${state}/live.json`);
  checkFormat(workspace, live);
  return live ?? undefined;
}

export function writeLive(workspace: Workspace, state: string, live: LiveDeployment): Promise<void> {
  return workspace.files.write(`${state}/live.json`, JSON.stringify(live));
}

function checkFormat({ target }: Workspace, saved: { format: number } | undefined): void {
  if (saved && saved.format > RECORD_FORMAT)
    throw new LakewrightError(
      `${target.name} was deployed by a newer Lakewright (record format ${saved.format}; this one knows ${RECORD_FORMAT})`,
      "Upgrade Lakewright.",
    );
}
