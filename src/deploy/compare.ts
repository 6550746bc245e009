/** Compares three things for each item: what is rendered, what we last deployed, and what is really there. */
import type { LiveDeployment } from "../contract/state.ts";
import { shortHash } from "../generator/short-hash.ts";
import { type Revision, revisionLabel } from "../git/revision.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Item, ItemRef, LiveItem, Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { type Desired, desiredItems, itemsOf } from "./desired.ts";
import { DeploymentRecord, itemKey, type RecordedItem, readLive } from "./record.ts";

/** Definitions, and the commit that they come from. */
export interface Release {
  project: Project;
  revision: Revision;
}

/** edited: changed in the workspace since we wrote it. foreign: something that we did not make has the name. */
export type Action = "create" | "update" | "edited" | "foreign" | "remove";

export interface Comparison extends ItemRef {
  /** forget: neither defined nor there any more. */
  action: Action | "unchanged" | "forget";
  wanted?: Item | undefined;
  recorded?: RecordedItem | undefined;
  live?: LiveItem | undefined;
  /** Whether `live` is other than what we wrote. */
  edited: boolean;
}

export interface ReleaseComparison {
  state: string;
  desired: Desired;
  record: DeploymentRecord;
  live: LiveDeployment | undefined;
  comparisons: Comparison[];
}

/** Reads only. Where no deploy has come between, items that were unchanged `earlier` are not read again. */
export async function compareRelease(
  { project, revision }: Release,
  workspace: Workspace,
  earlier?: ReleaseComparison,
): Promise<ReleaseComparison> {
  const state = stateFolder(project, workspace.target);
  const desired = await desiredItems(project, workspace, revisionLabel(revision));
  const [record, live] = await Promise.all([DeploymentRecord.read(workspace, state), readLive(workspace, state)]);
  const wanted = new Map(desired.items.map((item) => [itemKey(item), item]));
  const refs = [...new Map<string, ItemRef>([...record.items, ...wanted])].map(
    ([key, { kind, name }]): ItemRef => ({ kind, name, id: record.items.get(key)?.id }),
  );

  const settled = earlier?.record.sequence === record.sequence ? earlier.comparisons : [];
  const found = new Map(settled.filter(({ action }) => action === "unchanged").map((it) => [itemKey(it), it.live]));
  const unread = refs.filter((ref) => !found.has(itemKey(ref)));
  const answers = await itemsOf(workspace).read(unread);
  for (const [index, ref] of unread.entries()) found.set(itemKey(ref), answers[index]);

  // An entity that moves to another kind's folder keeps its name on Fabric, so one item answers to two refs.
  const identity = (key: string) => found.get(key) && `${found.get(key)?.kind} ${found.get(key)?.id}`;
  const inUse = new Set([...wanted.keys()].map(identity));
  const leftBehind = new Map(
    [...record.items].filter(([key]) => !wanted.has(key) && found.get(key)).map(([key, item]) => [identity(key), item]),
  );
  const comparisons = refs.map(({ kind, name }): Comparison => {
    const key = itemKey({ kind, name });
    const item = wanted.get(key);
    const recorded = record.items.get(key) ?? leftBehind.get(identity(key));
    const live = item || !inUse.has(identity(key)) ? found.get(key) : undefined;
    return { kind, name, wanted: item, recorded, live, ...actionFor(item, recorded, live) };
  });
  return { state, desired, record, live, comparisons };
}

const isAsWritten = (live: LiveItem, recorded?: RecordedItem): boolean =>
  [recorded?.hash, ...(recorded?.intended ?? [])].includes(shortHash(live.content));

/** Whether this is the item that we made, and not another that has taken its name since. */
export const isOurs = (live: LiveItem, recorded?: RecordedItem): boolean =>
  live.id === recorded?.id || isAsWritten(live, recorded);

function actionFor(wanted?: Item, recorded?: RecordedItem, live?: LiveItem): Pick<Comparison, "action" | "edited"> {
  if (!live) return { action: wanted ? "create" : "forget", edited: false };
  const edited = !isAsWritten(live, recorded);
  if (!wanted) return { action: isOurs(live, recorded) ? "remove" : "forget", edited };
  if (live.content === wanted.content)
    return { action: live.name === wanted.name ? "unchanged" : "update", edited: false };
  if (!edited) return { action: "update", edited };
  return { action: recorded?.hash ? "edited" : "foreign", edited };
}
