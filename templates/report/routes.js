// From the address after # to a page: #/ is the overview, #/name an entity, #/table/column a column, #run/id a run.
import { columnView } from "./columns.js";
import { card, someOf } from "./dom.js";
import { entityView } from "./entity.js";
import { addressOf } from "./marks.js";
import { nodes, runs, tableOwners } from "./model.js";
import { overview } from "./overview.js";
import { runView } from "./run.js";
import { matches } from "./search.js";

export const HOME = "#/";

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** An entity in any letter case, one of its tables, or one of its steps. */
function nodeNamed(name) {
  const lower = name.toLowerCase();
  const isIt = (one) => one.name.toLowerCase() === lower;
  const all = [...nodes.values()];
  return nodes.get(name) ?? all.find(isIt) ?? tableOwners.get(lower) ?? all.find(({ steps }) => steps.some(isIt));
}

function notFound(what, name, hint) {
  const near = [...new Set([name, ...name.split(/[\W_]+/)].filter(Boolean).flatMap((word) => matches(word)))];
  const list = someOf("div", near, ({ link }) => Object.assign(link.cloneNode(true), { tabIndex: 0 }), 8);
  return { title: `There is no ${what} ${name}`, about: hint, content: near.length > 0 && card("Perhaps", null, list) };
}

/** `build` gives the page's title, the line under it and its content. `up` is where Esc leads. */
export function routeOf(hash) {
  if (hash.startsWith("#run/")) {
    const id = decoded(hash.slice("#run/".length));
    const run = runs.find((one) => one.run.toLowerCase() === id.toLowerCase());
    const hint = "It may be older or newer than this report. `lakewright status` takes its id.";
    return { up: HOME, build: () => (run ? runView(run) : notFound("run", id, hint)) };
  }
  const [name, column] = hash.replace(/^#\/?/, "").split("/").map(decoded);
  if (!name) return { build: overview };
  const node = nodeNamed(name);
  if (!node) return { up: HOME, build: () => notFound("entity", name, "It may have been renamed or removed.") };
  const table = node.tables?.find((one) => one.name === name.toLowerCase()) ?? node.tables?.[0];
  if (!column || !table) return { node, up: HOME, build: () => entityView(node) };
  const isThere = table.columns?.some(([one]) => one.toLowerCase() === column.toLowerCase()) ?? true;
  const build = () => (isThere ? columnView(node, table, column) : notFound("column", `${table.name}.${column}`));
  return { node, up: addressOf(node.name), upName: node.name, build };
}
