import { randomUUID } from "node:crypto";
import { copyFile, link, mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LakewrightError } from "../../errors.ts";
import type { FileInfo, FileStore } from "../workspace.ts";

function ifMissing<T>(fallback: T): (error: NodeJS.ErrnoException) => T {
  return (error) => {
    if (error.code !== "ENOENT") throw error;
    return fallback;
  };
}

export class LocalFileStore implements FileStore {
  readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  read(path: string): Promise<string | undefined> {
    return readFile(join(this.root, path), "utf8").catch(ifMissing(undefined));
  }

  async write(path: string, text: string): Promise<void> {
    await writeFile(await this.#make(path), text);
  }

  async upload(path: string, localFile: string): Promise<void> {
    const draft = await this.#make(`_lakewright/uploads/${randomUUID()}`);
    try {
      await copyFile(localFile, draft);
      await link(draft, await this.#make(path));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
      throw new LakewrightError(`${path} is already there`, "Run to load it first, or upload under another name.");
    } finally {
      await rm(draft, { force: true });
    }
  }

  async list(folder: string): Promise<FileInfo[]> {
    const names = await readdir(join(this.root, folder)).catch(ifMissing([]));
    const found = names.map(async (name) => {
      const info = await stat(join(this.root, folder, name)).catch(ifMissing(undefined));
      return info ? [{ name, isFolder: info.isDirectory(), size: info.size, modifiedMs: info.mtimeMs }] : [];
    });
    return (await Promise.all(found)).flat();
  }

  remove(path: string): Promise<void> {
    return rm(join(this.root, path), { force: true });
  }

  async #make(path: string): Promise<string> {
    await mkdir(dirname(join(this.root, path)), { recursive: true });
    return join(this.root, path);
  }
}
