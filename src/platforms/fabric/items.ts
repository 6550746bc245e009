/**
 * What a deploy keeps in a Fabric workspace. A job is a copy of the orchestrator whose `job` parameter has another
 * default: a schedule may not pass parameters, and one that was ignored would run the whole project.
 */
import { posix } from "node:path";
import { LakewrightError } from "../../errors.ts";
import { ORCHESTRATOR_PATH, type RenderedNotebook } from "../../generator/notebook.ts";
import type { Project } from "../../project/load-project.ts";
import { fillEnvironment } from "../../project/resolve-target.ts";
import type { Trigger } from "../../project/target-fields.ts";
import type { Item, ItemRef, ItemStore, LiveItem } from "../workspace.ts";
import { type FabricLocation, sameName } from "./location.ts";
import { type Block, fabricName } from "./notebook-format.ts";
import { parseNotebook, withJob } from "./notebook-text.ts";
import { type Address, type NotebookEntry, Notebooks } from "./notebooks.ts";
import type { OneLakeFiles } from "./onelake.ts";
import { Schedules, wantedSchedules } from "./schedules.ts";
import { Shortcuts, shortcutText, wantedShortcuts } from "./shortcuts.ts";

const ORCHESTRATOR: ItemRef = { kind: "notebook", name: ORCHESTRATOR_PATH };
const keyOf = ({ kind, name }: ItemRef) => `${kind} ${name.toLowerCase()}`;
const isNotebook = ({ kind }: ItemRef) => kind === "notebook" || kind === "job";

/** Schedules are named `run` or `jobs/<job>`, and further ones of the same trigger `… #2`. */
export function scheduleItems(project: Project, trigger: Trigger | undefined): Item[] {
  const jobs = Object.entries(fillEnvironment(project, project.config.jobs, ["jobs"]));
  const triggers = [
    [ORCHESTRATOR_PATH, trigger] as const,
    ...jobs.map(([name, job]) => [`jobs/${name}`, job.trigger] as const),
  ];
  return triggers.flatMap(([owner, one]) =>
    (one ? wantedSchedules(one) : []).map(
      (content, n): Item => ({ kind: "schedule", name: n ? `${owner} #${n + 1}` : owner, content }),
    ),
  );
}

function ownerOf(schedule: ItemRef): ItemRef {
  const job = /^jobs\/(\S+)/.exec(schedule.name)?.[1];
  return job ? { kind: "job", name: job } : ORCHESTRATOR;
}

export class FabricItems implements ItemStore {
  readonly #project: Project;
  readonly #location: FabricLocation;
  readonly #files: OneLakeFiles;
  readonly #notebooks: Notebooks;
  readonly #schedules: Schedules;
  readonly #shortcuts: Shortcuts;
  #wanted: Item[] = [];
  /** Recorded ids, by kind and name. They find a schedule's notebook even after someone has renamed it. */
  readonly #ids = new Map<string, string>();

  constructor(project: Project, location: FabricLocation, files: OneLakeFiles) {
    this.#project = project;
    this.#location = location;
    this.#files = files;
    this.#notebooks = new Notebooks(location);
    this.#schedules = new Schedules(location);
    this.#shortcuts = new Shortcuts(location);
  }

  prepare(): Promise<void> {
    return this.#location.prepare();
  }

  async desired(project: Project, notebooks: RenderedNotebook[]): Promise<Item[]> {
    const { target } = this.#location;
    const notebook = async (ref: ItemRef, blocks: Block[]): Promise<Item> => ({
      ...ref,
      content: await this.#notebooks.wantedText(this.#address(ref), blocks),
    });
    const orchestrator = notebooks.find(({ path }) => path === ORCHESTRATOR_PATH);
    const { blocks } = parseNotebook(orchestrator?.text ?? "");
    const jobs = orchestrator ? Object.keys(project.config.jobs) : [];
    const shortcuts = [...wantedShortcuts(project, target)];
    this.#wanted = await Promise.all([
      ...notebooks.map(({ path, text }) => notebook({ kind: "notebook", name: path }, parseNotebook(text).blocks)),
      ...jobs.map((name) => notebook({ kind: "job", name }, withJob(blocks, name))),
      ...scheduleItems(project, target.trigger),
      ...shortcuts.map(([name, adls]): Item => ({ kind: "shortcut", name, content: shortcutText(adls) })),
    ]);
    return [...this.#wanted];
  }

  async read(refs: ItemRef[]): Promise<(LiveItem | undefined)[]> {
    for (const ref of refs) if (ref.id) this.#ids.set(keyOf(ref), ref.id);
    await this.#notebooks.refresh();
    return Promise.all(
      refs.map(async (ref) => {
        const found = await this.#read(ref);
        return found?.content === undefined
          ? undefined
          : { kind: ref.kind, name: ref.name, id: found.id, content: found.content };
      }),
    );
  }

  async write(item: Item, existing: LiveItem | undefined): Promise<string> {
    if (isNotebook(item)) return this.#notebooks.write(this.#address(item), item.content, existing?.id);
    if (item.kind === "schedule")
      return this.#schedules.write((await this.#needNotebook(ownerOf(item))).id, item.content, existing?.id);
    const id = posix.join(this.#location.files, item.name);
    await this.#files.makeFolder(posix.dirname(item.name));
    await this.#shortcuts.write(id, item.content);
    if (existing && existing.id !== id) await this.#shortcuts.remove(existing.id);
    return id;
  }

  async remove(item: LiveItem): Promise<void> {
    if (item.kind === "shortcut") return this.#shortcuts.remove(item.id);
    if (item.kind === "schedule") {
      const owner = await this.#findNotebook(ownerOf(item));
      return owner && this.#schedules.remove(owner.id, item.id);
    }
    await this.#notebooks.remove(item.id);
  }

  /** The id of the notebook that runs the project. */
  async orchestrator(): Promise<string> {
    return (await this.#needNotebook(ORCHESTRATOR)).id;
  }

  async #read(ref: ItemRef): Promise<{ id: string; content: string | undefined } | undefined> {
    if (ref.kind === "shortcut") {
      const id = ref.id ?? posix.join(this.#location.files, ref.name);
      return { id, content: await this.#shortcuts.read(id) };
    }
    const notebook = await this.#findNotebook(isNotebook(ref) ? ref : ownerOf(ref));
    if (!notebook) return undefined;
    if (isNotebook(ref)) return { id: notebook.id, content: await this.#notebooks.liveText(notebook) };
    const all = await this.#schedules.list(notebook.id);
    const wanted = this.#wanted.find(({ kind, name }) => kind === "schedule" && sameName(name, ref.name));
    const unmatched = all.filter(({ id }) => ![...this.#ids.values()].includes(id));
    return all.find(({ id }) => id === ref.id) ?? unmatched.find(({ content }) => content === wanted?.content);
  }

  #findNotebook(ref: ItemRef): Promise<NotebookEntry | undefined> {
    return this.#notebooks.find(this.#address(ref).name, ref.id ?? this.#ids.get(keyOf(ref)));
  }

  async #needNotebook(ref: ItemRef): Promise<NotebookEntry> {
    const found = await this.#findNotebook(ref);
    if (found) return found;
    const { workspace, name } = this.#location.target;
    throw new LakewrightError(
      `there is no notebook ${this.#address(ref).name} in the workspace ${workspace}`,
      `Run \`lakewright deploy -t ${name}\` first.`,
    );
  }

  #address({ kind, name }: ItemRef): Address {
    const project = this.#project.config.name;
    const root = this.#location.target.folder ?? project;
    if (kind === "job") return { folder: `${root}/jobs`, name: fabricName(project, `job_${name}`) };
    return { folder: posix.join(root, posix.dirname(name)), name: fabricName(project, name) };
  }
}
