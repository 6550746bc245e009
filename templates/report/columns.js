// An entity's columns, and the page of one column: where it comes from, and all that uses it.
import { card, el, someOf, table } from "./dom.js";
import { sizeNow } from "./history.js";
import { addressOf, linkTo } from "./marks.js";
import { data, tableOwners, textOf } from "./model.js";
import { dotted } from "./wording.js";

const columnKey = (name, column) => `${name}\n${column.toLowerCase()}`;

let hops;

/** Grouped at the first use, as a large project has a hundred thousand. */
function allHops() {
  if (hops) return hops;
  const edges = data.columns.edges.map((edge) => {
    const [from, fromColumn, to, toColumn, how] = edge.map(textOf);
    return { from: [from, fromColumn], to: [to, toColumn], how };
  });
  const sources = data.columns.sources.map((source) => source.map(textOf));
  hops = {
    from: Map.groupBy(edges, ({ to }) => columnKey(...to)),
    to: Map.groupBy(edges, ({ from }) => columnKey(...from)),
    sources: Map.groupBy(sources, (source) => columnKey(...source)),
  };
  return hops;
}

export function columnsCard({ tables }) {
  const one = ({ name, columns, sizes }, index) => {
    const cells = ([column, ...rest]) => [
      data.columns ? el("a", { href: addressOf(name, column) }, column) : column,
      ...rest,
    ];
    const about = el("span.quiet", {}, sizeNow([{ sizes }]));
    return el(
      "details",
      { open: index === 0 ? "" : null },
      el("summary", {}, el("code", {}, name), " ", about),
      columns
        ? table(["Column", "Type", "Notes"], columns, cells, 25)
        : el("p.quiet", {}, "Known once a run has made the table."),
    );
  };
  const note = data.columns
    ? tables.some(({ columns }) => columns) && "Choose one to see its lineage."
    : ["For their lineage, run ", el("code", {}, "lakewright lineage"), " before the report."];
  return tables.length > 0 && card("Columns", note, someOf("div", tables, one, 10));
}

function columnLink([name, column]) {
  const text = column ? `${name}.${column}` : `the rows of ${name}`;
  if (!tableOwners.has(name)) return text;
  return el("a", { href: column ? addressOf(name, column) : addressOf(tableOwners.get(name).name) }, text);
}

/** The hops from a column towards `end`, "from" or "to". A column that is reached twice is followed once. */
function hopList(column, end, seen) {
  const key = columnKey(...column);
  if (!column[1] || seen.has(key)) return undefined;
  seen.add(key);
  const { sources, [end]: edges } = allHops();
  const hidden = data.columns.unknown.filter(({ table, reads }) =>
    (end === "from" ? [table] : reads).includes(column[0]),
  );
  const lines = [
    ...(end === "from" ? (sources.get(key) ?? []) : []).map((source) => () => source[2]),
    ...[...Map.groupBy(edges.get(key) ?? [], (edge) => columnKey(...edge[end])).values()].map((same) => () => [
      columnLink(same[0][end]),
      el("span.quiet", {}, ` ${[...new Set(same.map(({ how }) => how))].join(", ")}`),
      hopList(same[0][end], end, seen),
    ]),
    ...hidden.map(({ table, reason, reads }) => () => {
      const what = end === "from" ? `any column of ${reads.join(", ") || "any table"}` : `any column of ${table}`;
      return [`Perhaps ${what}`, el("span.quiet", {}, ` ${reason}`)];
    }),
  ];
  return lines.length > 0 ? someOf("ul.hops", lines, (line) => el("li", {}, line()), 20) : undefined;
}

export function columnView(node, { name, columns }, wanted) {
  const [column, type, notes] = columns?.find(([one]) => one.toLowerCase() === wanted.toLowerCase()) ?? [wanted];
  const tree = (title, end, none) => {
    const list = hopList([name, column], end, new Set());
    return card(title, !list && none, list);
  };
  return {
    title: `${name}.${column}`,
    about: dotted(["column of ", linkTo(node.name, "", {}, node.name)], type, notes),
    content: data.columns
      ? [tree("Comes from", "from", "No other column."), tree("Used by", "to", "Nothing in the project.")]
      : card("Lineage", ["Run ", el("code", {}, "lakewright lineage"), " before the report."]),
  };
}
