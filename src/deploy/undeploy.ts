import { DeployLock } from "../lock/acquire.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { ItemStore, LiveItem, Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { isOurs } from "./compare.ts";
import { DeploymentRecord } from "./record.ts";

const names = (items: LiveItem[]) => items.map(({ kind, name }) => `${kind} ${name}`);

/** The names of the items that `undeploy` would remove. */
export async function deployedItems(project: Project, workspace: Workspace): Promise<string[]> {
  if (!workspace.items) return [];
  const record = await DeploymentRecord.read(workspace, stateFolder(project, workspace.target));
  return names(await ourItems(workspace.items, record));
}

/** Removes every item that this target's deploys made, then their record, and gives the items' names. No table goes. */
export async function undeploy(project: Project, workspace: Workspace): Promise<string[]> {
  const store = workspace.items;
  if (!store) return [];
  const state = stateFolder(project, workspace.target);
  const record = await DeploymentRecord.read(workspace, state);
  if (record.sequence === 0) return names(await ourItems(store, record));

  const lock = new DeployLock(workspace, state, "clean");
  try {
    await lock.acquire({});
    const items = await ourItems(store, await DeploymentRecord.read(workspace, state));
    await workspace.files.remove(`${state}/live.json`);
    for (const item of items) {
      await lock.check();
      await store.remove(item);
    }
    for (const slot of [0, 1]) await workspace.files.remove(`${state}/record.${slot}.json`);
    return names(items);
  } finally {
    await lock.release();
  }
}

/** Jobs and schedules come before the notebooks that they start. */
async function ourItems(store: ItemStore, record: DeploymentRecord): Promise<LiveItem[]> {
  const recorded = [...record.items.values()];
  const found = await store.read(recorded);
  const ours = found.filter((live, index): live is LiveItem => live !== undefined && isOurs(live, recorded[index]));
  const distinct = new Map(ours.map((live) => [`${live.kind} ${live.id}`, live]));
  return [...distinct.values()].sort((a, b) => Number(a.kind === "notebook") - Number(b.kind === "notebook"));
}
