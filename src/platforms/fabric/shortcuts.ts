/** OneLake shortcuts to ADLS, which stand in for formats' landing folders. */
import { posix } from "node:path";
import { UsageError } from "../../errors.ts";
import type { Target } from "../../project/config.ts";
import { landingFolder } from "../../project/formats/landing.ts";
import type { Project } from "../../project/load-project.ts";
import type { FabricLocation } from "./location.ts";

export interface AdlsTarget {
  location: string;
  subpath: string;
  connectionId: string;
}

interface Shortcut {
  path: string;
  name: string;
  target: { adlsGen2?: AdlsTarget };
}

/** By folder under the files root. A sandbox has none: it would take the real landing files away. */
export function wantedShortcuts(project: Project, target: Target): Map<string, AdlsTarget> {
  const wanted = new Map<string, AdlsTarget>();
  for (const entity of target.schema_prefix ? [] : project.entities) {
    if (entity.kind !== "format" || !entity.shortcut) continue;
    const { location, subpath, connection_id: connectionId } = entity.shortcut;
    const [folder, adls] = [landingFolder(entity), { location, subpath, connectionId }];
    for (const [other, theirs] of wanted) {
      const isNested = other.startsWith(`${folder}/`) || folder.startsWith(`${other}/`);
      if (isNested || (other === folder && shortcutText(theirs) !== shortcutText(adls)))
        throw new UsageError(
          `${entity.file}: its shortcut at ${folder} overlaps another format's at ${other}`,
          `Give each shortcut a folder of its own, such as files: landing/${entity.name}/*.`,
        );
    }
    wanted.set(folder, adls);
  }
  return wanted;
}

export function shortcutText({ location, subpath, connectionId }: AdlsTarget): string {
  const canonical = {
    location: location.replace(/\/$/, ""),
    subpath: posix.join("/", subpath).replace(/(?<=.)\/$/, ""),
    connectionId: connectionId.toLowerCase(),
  };
  return `${JSON.stringify(canonical, null, 2)}\n`;
}

/** A shortcut's id is its path in the lakehouse. */
export class Shortcuts {
  readonly #location: FabricLocation;

  constructor(location: FabricLocation) {
    this.#location = location;
  }

  async read(id: string): Promise<string | undefined> {
    if (!(await this.#location.lakehouse())) return undefined;
    const all = await this.#location.api.list<Shortcut>(await this.#path());
    const target = all.find(({ path, name }) => posix.join("/", path, name) === `/${id}`)?.target;
    return target && (target.adlsGen2 ? shortcutText(target.adlsGen2) : `${JSON.stringify(target, null, 2)}\n`);
  }

  /** The plan has looked at what is there, and overwriting makes the request safe to repeat. */
  async write(id: string, content: string): Promise<void> {
    const json = { path: posix.dirname(id), name: posix.basename(id), target: { adlsGen2: JSON.parse(content) } };
    const query = { shortcutConflictPolicy: "CreateOrOverwrite" };
    await this.#location.api.http.request({ method: "POST", path: await this.#path(), query, json, repeatable: true });
  }

  /** The files behind it stay. */
  async remove(id: string): Promise<void> {
    const path = `${await this.#path()}/${id.split("/").map(encodeURIComponent).join("/")}`;
    await this.#location.api.http.request({ method: "DELETE", path, allow: [404] });
  }

  async #path(): Promise<string> {
    return this.#location.path(`/items/${(await this.#location.needLakehouse()).id}/shortcuts`);
  }
}
