/** Puts local files where a format will find them. */
import { stat } from "node:fs/promises";
import { basename, posix } from "node:path";
import { LakewrightError, UsageError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import { suggest } from "../project/diagnostics.ts";
import { formatFor, landingFolder, pathColumns } from "../project/formats/landing.ts";
import type { FormatEntity } from "../project/kinds/format.ts";
import type { Project } from "../project/load-project.ts";

export interface UploadOptions extends TargetOptions {
  files: string[];
  format: string;
  /** Folders under the format's landing folder, where its pattern has some. */
  into?: string | undefined;
}

export interface Upload {
  file: string;
  /** Under the target's files root. */
  path: string;
  bytes: number;
}

/** Checks every file before it sends the first, sends them in the order given, and replaces none. */
export async function upload(project: Project, options: UploadOptions): Promise<Upload[]> {
  const format = findFormat(project, options.format);
  const into = (options.into ?? "").replace(/\/$/, "");
  if (/^\/|\\|\/\/|(^|\/)\.\.?(\/|$)/.test(into))
    throw new UsageError(`--into ${into} is not a folder under ${landingFolder(format)}/`, "Write it like acme/2026.");
  const folder = posix.join(landingFolder(format), into);

  const uploads = new Map<string, Upload>();
  for (const file of options.files) {
    const info = await stat(file).catch(() => undefined);
    if (!info?.isFile()) throw new UsageError(info ? `${file} is not a file` : `there is no file ${file}`);
    const path = landingPath(project, format, folder, basename(file));
    const twin = uploads.get(path);
    if (twin) throw new UsageError(`${twin.file} and ${file} would both land as ${path}`, "Rename one of them.");
    uploads.set(path, { file, path, bytes: info.size });
  }
  return withWorkspace(project, options, async ({ files }) => {
    const taken = (await files.list(folder)).find(({ name }) => uploads.has(`${folder}/${name}`));
    if (taken)
      throw new LakewrightError(
        `${folder}/${taken.name} is already there, so nothing was uploaded`,
        "Run to load it first, or upload under another name.",
      );
    for (const { file, path } of uploads.values()) {
      await files.upload(path, file);
      options.say?.(`${file} -> ${path}`);
    }
    return [...uploads.values()];
  });
}

function findFormat({ entities }: Project, name: string): FormatEntity {
  const formats = entities.filter((entity) => entity.kind === "format");
  const found = formats.find((format) => format.name.toLowerCase() === name.toLowerCase());
  if (found) return found;
  const names = formats.map((format) => format.name);
  throw new UsageError(`there is no format "${name}"`, suggest(name, names, "formats"));
}

/** A name that the format would pass over gets the pattern's start before it, unless columns are read from names. */
function landingPath({ entities }: Project, format: FormatEntity, folder: string, name: string): string {
  const pattern = posix.basename(format.files);
  const start = pattern.split(/[*?{]/, 1)[0] ?? "";
  const renamed =
    start === pattern ? `${pattern}${/\.gz$/i.exec(name)?.[0] ?? ""}` : `${start.replace(/_$/, "")}_${name}`;
  const candidates = [name, ...(start && pathColumns(pattern).length === 0 ? [renamed] : [])];
  const path = candidates
    .filter((candidate) => !/^[._]/.test(candidate)) // Spark passes over such files
    .map((candidate) => `${folder}/${candidate}`)
    .find((candidate) => formatFor(entities, candidate) === format);
  if (path) return path;
  const hasFolders = posix.dirname(format.files) !== landingFolder(format);
  throw new UsageError(
    `${format.name} takes ${format.files}, so it would not load ${folder}/${name}`,
    hasFolders
      ? `Name the folders under ${landingFolder(format)}/ with --into, or rename the file.`
      : "Rename the file.",
  );
}
