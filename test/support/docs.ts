/** The manual's pages, and the project that each page's examples make. */
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { REPOSITORY, TestProject } from "./project.ts";

const FENCED = /^( *)```(.*)\n([\s\S]*?)^\1```$/gm;

const blocksOf = (text) =>
  [...text.matchAll(FENCED)].map(([, indent, info, indented]) => {
    const [language, named] = info.split(" ");
    const code = indented.replaceAll(new RegExp(`^${indent}`, "gm"), "");
    return { language, code, file: named ?? code.match(/^(?:#|--) ([\w./-]+\.\w+)/)?.[1] };
  });

const underDocs = readdirSync(join(REPOSITORY, "docs"), { recursive: true }).map((path) => `docs/${path}`);

export const PAGES = ["README.md", ...underDocs.filter((path) => path.endsWith(".md"))].map((path) => {
  const text = readFileSync(join(REPOSITORY, path), "utf8");
  return { path, text, prose: text.replaceAll(FENCED, ""), blocks: blocksOf(text) };
});

export const isDefinition = ({ language }) => ["yaml", "sql", "python", "csv"].includes(language);

const isMap = (value) => value?.constructor === Object;

function merged(earlier, later) {
  if (!(isMap(earlier) && isMap(later))) return later;
  const entries = Object.entries(later).map(([key, value]) => [key, merged(earlier[key], value)]);
  return { ...earlier, ...Object.fromEntries(entries) };
}

/**
 * Gives the page's project after each section that shows files. It starts as test/unit/docs/given/<the page's path>/,
 * which holds what the page takes for granted. YAML adds its keys to the file that is there; any other file is replaced.
 */
export function* projectsOf({ path, text }) {
  const project = new TestProject();
  const given = join(REPOSITORY, "test/unit/docs/given", path.replace(/^docs\/|\.md$/g, ""));
  if (existsSync(given)) cpSync(given, project.root, { recursive: true });
  for (const section of text.split(/^(?=##+ )/m)) {
    const files = blocksOf(section).filter((block) => isDefinition(block) && block.file && block.file !== "rendered");
    for (const { language, file, code } of files) {
      const adds = language === "yaml" && existsSync(project.path(file));
      project.write({ [file]: adds ? stringify(merged(parse(project.read(file)), parse(code))) : code });
    }
    if (files.length > 0) yield { project, section: section.split("\n", 1)[0] };
  }
}
