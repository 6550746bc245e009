/** Notebook items, known by their names, which are unique in a workspace whatever the folder. */
import { posix } from "node:path";
import pLimit from "p-limit";
import { createOnce } from "../../http/create-once.ts";
import { hasStatus } from "../../http/errors.ts";
import { Folders } from "./folders.ts";
import { type FabricLocation, type Named, sameName } from "./location.ts";
import { type Block, fabricSource } from "./notebook-format.ts";
import { comparableText, parseNotebook } from "./notebook-text.ts";

const CONTENT_PART = "notebook-content.py";
const READS_AT_ONCE = 8;

export interface NotebookEntry extends Named {
  folderId?: string | null;
}

/** Where a notebook belongs. */
export interface Address {
  folder: string;
  name: string;
}

interface Definition {
  definition: { parts: { path: string; payload: string }[] };
}

export class Notebooks {
  readonly #location: FabricLocation;
  readonly #folders: Folders;
  readonly #reading = pLimit(READS_AT_ONCE);
  #listed: Promise<NotebookEntry[]> | undefined;
  /** Listings may lag behind what was just created. */
  readonly #created: NotebookEntry[] = [];

  constructor(location: FabricLocation) {
    this.#location = location;
    this.#folders = new Folders(location);
  }

  async refresh(): Promise<void> {
    this.#listed = this.#list();
    await Promise.all([this.#listed, this.#folders.refresh()]);
  }

  async find(name: string, id?: string): Promise<NotebookEntry | undefined> {
    this.#listed ??= this.#list();
    const all = [...(await this.#listed), ...this.#created];
    return all.find((entry) => entry.id === id) ?? all.find(({ displayName }) => sameName(displayName, name));
  }

  /** The text of a notebook that is as it should be. */
  async wantedText({ folder, name }: Address, blocks: Block[]): Promise<string> {
    const environment = (await this.#location.environment())?.id;
    return comparableText({ Folder: folder.toLowerCase(), Name: name, Environment: environment }, blocks);
  }

  /** Undefined for a notebook that has just been deleted. */
  async liveText({ id, displayName, folderId }: NotebookEntry): Promise<string | undefined> {
    const path = await this.#location.path(`/notebooks/${id}/getDefinition`);
    const request = { method: "POST" as const, path, repeatable: true };
    const found = await this.#reading(() =>
      this.#location.api.obtain<Definition>(`reading the notebook ${displayName}`, request),
    ).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
    if (!found) return undefined;
    const part = found.definition.parts.find(({ path }) => path.startsWith("notebook-content."));
    const { blocks, dependencies } = parseNotebook(Buffer.from(part?.payload ?? "", "base64").toString());

    // The service may drop a binding, and every job is given it anyway. So only a binding to something else differs.
    const bound = dependencies.lakehouse?.default_lakehouse;
    const facts = {
      Folder: (await this.#folders.pathOf(folderId)).toLowerCase(),
      Name: displayName,
      Environment:
        dependencies.environment?.environmentId ?? (bound ? undefined : (await this.#location.environment())?.id),
      "Bound to another lakehouse": bound === (await this.#location.lakehouse())?.id ? undefined : bound,
    };
    return comparableText(facts, blocks);
  }

  /** Updates in place, never by deleting: schedules hang on the id, and a deleted name is held back. */
  async write({ folder, name }: Address, text: string, id: string | undefined): Promise<string> {
    const source = fabricSource(parseNotebook(text).blocks, await this.#location.binding());
    const parts = [
      { path: CONTENT_PART, payload: Buffer.from(source).toString("base64"), payloadType: "InlineBase64" },
    ];
    const definition = { format: "fabricGitSource", parts };
    const folderId = await this.#folders.ensure(posix.normalize(folder));
    if (!id) return this.#create(name, folderId, definition);

    const change = async (method: "POST" | "PATCH", path: string, json: object) =>
      this.#location.api.perform(`updating the notebook ${name}`, {
        method,
        path: await this.#location.path(path),
        json,
        repeatable: true,
      });
    const entry = await this.find(name, id);
    await change("POST", `/notebooks/${id}/updateDefinition`, { definition });
    if (entry?.displayName !== name) await change("PATCH", `/notebooks/${id}`, { displayName: name });
    if (entry?.folderId !== folderId) await change("POST", `/items/${id}/move`, { targetFolderId: folderId });
    if (entry) Object.assign(entry, { displayName: name, folderId });
    return id;
  }

  async remove(id: string): Promise<void> {
    const path = await this.#location.path(`/notebooks/${id}`);
    await this.#location.api.http.request({ method: "DELETE", path, allow: [404] });
  }

  async #create(displayName: string, folderId: string | undefined, definition: object): Promise<string> {
    const json = { displayName, folderId, definition, description: "Deployed by Lakewright. Edit its source in git." };
    const request = { method: "POST" as const, path: await this.#location.path("/notebooks"), json };
    const { id } = await createOnce(
      () => this.#location.api.obtain<Named>(`creating the notebook ${displayName}`, request),
      async () => (await this.#list()).find((entry) => entry.displayName === displayName),
    );
    this.#created.push({ id, displayName, folderId });
    return id;
  }

  async #list(): Promise<NotebookEntry[]> {
    return this.#location.api.list<NotebookEntry>(await this.#location.path("/notebooks"));
  }
}
