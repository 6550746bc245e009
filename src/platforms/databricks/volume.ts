/** The target's files, in a Unity Catalog volume, through the Files API. */
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { posix } from "node:path";
import { LakewrightError, UsageError } from "../../errors.ts";
import type { HttpClient, Request } from "../../http/client.ts";
import { createOnce } from "../../http/create-once.ts";
import { hasStatus } from "../../http/errors.ts";
import { allPages } from "../../http/waiting.ts";
import type { FileInfo, FileStore } from "../workspace.ts";

const MAX_UPLOAD_BYTES = 5 * 2 ** 30;

interface Listing {
  contents?: { name: string; is_directory?: boolean; file_size?: number; last_modified?: number }[];
  next_page_token?: string;
}

export class Volume implements FileStore {
  readonly #http: HttpClient;
  readonly #root: string;

  constructor(http: HttpClient, root: string) {
    this.#http = http;
    this.#root = root;
  }

  async read(path: string): Promise<string | undefined> {
    const headers = { accept: "application/octet-stream" };
    const reply = await this.#http.request({
      method: "GET",
      path: this.#url("files", path),
      headers,
      raw: true,
      allow: [404],
    });
    return reply.status === 404 ? undefined : reply.text;
  }

  write(path: string, text: string): Promise<void> {
    return this.#put(path, { body: text, query: { overwrite: true } });
  }

  async upload(path: string, localFile: string): Promise<void> {
    const { size } = await stat(localFile);
    if (size > MAX_UPLOAD_BYTES)
      throw new UsageError(`${localFile} is over 5 GiB, the most that Databricks takes in one upload`, "Split it.");
    const taken = new LakewrightError(
      `${path} is already there`,
      "Run to load it first, or upload under another name.",
    );
    if (await this.#exists(path)) throw taken;
    const body = { open: () => createReadStream(localFile), length: size };
    await createOnce(
      () => this.#put(path, { body, query: { overwrite: false }, repeatable: false }).then(() => true),
      async () => (await this.#exists(path, size)) || undefined,
    ).catch((error) => Promise.reject(hasStatus(error, 409) ? taken : error));
  }

  async list(folder: string): Promise<FileInfo[]> {
    const path = this.#url("directories", folder);
    const entries = await allPages(async (page_token) => {
      const allow = page_token ? [] : [404];
      const { body } = await this.#http.request<Listing | undefined>({
        method: "GET",
        path,
        query: { page_token },
        allow,
      });
      return { items: body?.contents, next: body?.next_page_token };
    });
    return entries.map(({ name, is_directory = false, file_size = 0, last_modified = 0 }) => ({
      name: name.replace(/\/$/, ""),
      isFolder: is_directory,
      size: file_size,
      modifiedMs: last_modified,
    }));
  }

  async remove(path: string): Promise<void> {
    await this.#http.request({ method: "DELETE", path: this.#url("files", path), allow: [404] });
  }

  async makeFolder(folder: string): Promise<void> {
    await this.#http.request({ method: "PUT", path: this.#url("directories", folder) });
  }

  async #exists(path: string, size?: number): Promise<boolean> {
    const { status, headers } = await this.#http.request({
      method: "HEAD",
      path: this.#url("files", path),
      allow: [404],
    });
    return status !== 404 && (size === undefined || Number(headers["content-length"]) === size);
  }

  /** Whether a PUT makes missing folders is not promised. */
  async #put(path: string, more: Partial<Request>): Promise<void> {
    const request: Request = { method: "PUT", path: this.#url("files", path), ...more };
    if ((await this.#http.request({ ...request, allow: [404] })).status !== 404) return;
    await this.makeFolder(posix.dirname(path));
    await this.#http.request(request);
  }

  #url(kind: "files" | "directories", path: string): string {
    const parts = `${this.#root}/${path}`.split("/").filter((part) => part && part !== ".");
    if (parts.includes("..")) throw new UsageError(`${path} is outside the target's files`);
    return `/api/2.0/fs/${kind}/${parts.map(encodeURIComponent).join("/")}`;
  }
}
