import { compareRelease } from "../../../src/deploy/compare.ts";
import { deployTo } from "../../../src/deploy/deploy.ts";
import { planOf } from "../../../src/deploy/plan.ts";

export const STATE = "_lakewright/demo/dev";

/** A workspace in memory, where a test can stand before any write, and kill the deploy that makes it. */
export class Memory {
  files = new Map();
  /** By lower-case name. */
  items = new Map();
  writes = [];
  #ids = 0;

  /** One process's view. `before(line)` may wait or throw; from write number `killAt` on, nothing arrives. */
  open({ before = async () => {}, killAt = Number.POSITIVE_INFINITY, cutShort = false } = {}) {
    let count = 0;
    const change = async (line, whole, torn = whole) => {
      await before(line);
      if (++count === killAt && cutShort) torn();
      if (count >= killAt) throw new Error("killed");
      this.writes.push(line);
      return whole();
    };
    const put = (path, text) => () => void this.files.set(path, text);
    const list = (folder) => [...this.files.keys()].filter((path) => path.startsWith(`${folder}/`));
    return {
      target: { name: "dev", platform: "databricks", catalog: "dev", vars: {} },
      rendering: "databricks",
      workspaceSettings: async () => ({ catalog_name: "dev", files_root: "/f", notebook_folder: "/n", secrets: "" }),
      files: {
        read: async (path) => this.files.get(path),
        write: (path, text) => change(`file ${path}`, put(path, text), put(path, text.slice(0, 20))),
        remove: (path) => change(`unfile ${path}`, () => this.files.delete(path)),
        list: async (folder) => list(folder).map((path) => ({ name: path.slice(folder.length + 1), modifiedMs: 0 })),
      },
      items: {
        prepare: async () => {},
        desired: async (_, notebooks) => notebooks.map((it) => ({ kind: "notebook", name: it.path, content: it.text })),
        read: async (refs) => refs.map(({ name }) => structuredClone(this.items.get(name.toLowerCase()))),
        write: (item, existing) => change(`write ${item.name}`, () => this.add(item.name, item.content, existing?.id)),
        remove: ({ name }) => change(`remove ${name}`, () => this.items.delete(name.toLowerCase())),
      },
    };
  }

  add(name, content, id = String(++this.#ids)) {
    this.items.set(name.toLowerCase(), { kind: "notebook", name, content, id });
    return id;
  }

  deploy(project, { commit = null, ...options } = {}, hooks = {}) {
    return deployTo(this.open(hooks), { project, revision: { commit, uncommitted: [] } }, options);
  }

  async plan(project, commit = null) {
    const release = { project, revision: { commit, uncommitted: [] } };
    return planOf(await compareRelease(release, this.open()), release, "dev");
  }

  async changes(project) {
    return (await this.plan(project)).changes.map(({ action, name }) => `${action} ${name}`).sort();
  }

  contents() {
    return Object.fromEntries([...this.items.values()].map(({ name, content }) => [name, content]));
  }

  /** The check that a run makes before it starts. */
  admitsRun() {
    const live = this.files.get(`${STATE}/live.json`) ?? "";
    const deployment = /"state":"complete","deployment":"(\w+)".*\}$/.exec(live)?.[1];
    return Boolean(deployment && this.items.get("lakewright/settings")?.content.includes(deployment));
  }

  expireLocks() {
    for (const [path, text] of this.files)
      if (path.includes("/lease/")) this.files.set(path, text.replace(/"expires":[\d.]+/, '"expires":1'));
  }
}
