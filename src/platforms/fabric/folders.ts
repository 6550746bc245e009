/** The workspace's folders, by path. */
import { posix } from "node:path";
import { createOnce } from "../../http/create-once.ts";
import { type FabricLocation, isNameTaken, type Named, sameName } from "./location.ts";

interface Folder extends Named {
  parentFolderId?: string | null;
}

export class Folders {
  readonly #location: FabricLocation;
  readonly #made = new Map<string, Promise<string | undefined>>();
  #known: Promise<Folder[]> | undefined;

  constructor(location: FabricLocation) {
    this.#location = location;
  }

  refresh(): Promise<Folder[]> {
    this.#known = this.#location.path("/folders").then((path) => this.#location.api.list<Folder>(path));
    return this.#known;
  }

  /** Empty for the root. */
  async pathOf(id: string | null | undefined): Promise<string> {
    const folder = (await (this.#known ?? this.refresh())).find((known) => known.id === id);
    return folder ? posix.join(await this.pathOf(folder.parentFolderId), folder.displayName) : "";
  }

  /** The folder's id, after creating it and its parents where they are missing. */
  ensure(path: string): Promise<string | undefined> {
    const key = path.toLowerCase();
    const made = this.#made.get(key) ?? (path === "." ? Promise.resolve(undefined) : this.#make(path));
    this.#made.set(key, made);
    return made;
  }

  async #make(path: string): Promise<string> {
    const displayName = posix.basename(path);
    const parentFolderId = await this.ensure(posix.dirname(path));
    const among = (folders: Folder[]) =>
      folders.find(
        (one) => (one.parentFolderId ?? undefined) === parentFolderId && sameName(one.displayName, displayName),
      );
    const known = among(await (this.#known ?? this.refresh()));
    if (known) return known.id;

    const json = { displayName, parentFolderId };
    const request = { method: "POST" as const, path: await this.#location.path("/folders"), json };
    const find = async () => among(await this.refresh());
    const create = () => this.#location.api.obtain<Folder>(`creating the folder ${path}`, request);
    const folder = await createOnce(create, find).catch(async (error) => {
      const theirs = isNameTaken(error) && (await find());
      if (theirs) return theirs;
      throw error;
    });
    return folder.id;
  }
}
