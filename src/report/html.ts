/** Joins the data, the style and the scripts into one file that asks the network for nothing. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { renderTemplate } from "../generator/templates.ts";
import { packagePath } from "../package.ts";
import type { PageData } from "./page-data.ts";

/** Each after those that it imports. They become one module, so the imports are dropped. */
const SCRIPTS = [
  "dom",
  "wording",
  "model",
  "marks",
  "search",
  "drawing",
  "lineage",
  "timeline",
  "rejected",
  "standing",
  "history",
  "columns",
  "run",
  "entity",
  "overview",
  "routes",
  "main",
];
const OWN_IMPORT = /^import \{[^}]*\} from "\.\/\w+\.js";\n/gm;

/** A browser hashes a script after making its line ends LF. */
const read = (path: string) => readFileSync(path, "utf8").replaceAll("\r\n", "\n");
const allowed = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

export function reportHtml(data: PageData): string {
  const style = read(packagePath("templates/report/style.css"));
  const script = SCRIPTS.map((name) => read(packagePath(`templates/report/${name}.js`)).replace(OWN_IMPORT, "")).join(
    "",
  );
  const layout = layoutLibrary();
  const page = renderTemplate("report/page.html.njk", {
    title: `${data.project} on ${data.target}`,
    policy: `default-src 'none'; img-src data:; style-src ${allowed(style)}; script-src ${allowed(layout)} ${allowed(script)}`,
    // Without a <, no text of the user's can close the element that holds it.
    json: JSON.stringify(data).replaceAll("<", "\\u003c"),
    style,
    layout,
    script,
  });
  return `${page}\n`;
}

/** The page lays out the part of the graph that it shows, so it carries dagre, with its licence. */
function layoutLibrary(): string {
  const folder = dirname(createRequire(import.meta.url).resolve("@dagrejs/dagre/package.json"));
  const code = read(join(folder, "dist/dagre.min.js")).replace(/^\/(\/#|\*!).*/gm, "");
  return `/* dagre\n${read(join(folder, "LICENSE"))}*/\n${code}`;
}
