import type { Remainder, Removal } from "../contract/erasures.ts";
import type { Erasure } from "../erase/erase.ts";
import { plural } from "../wording.ts";
import { alignColumns, printable } from "./output.ts";

function effectOf({ action, rows, reason }: Removal): string {
  const counted = plural(rows ?? 0, "row");
  return {
    delete: `delete ${counted}`,
    blank: `blank the personal columns of ${counted}`,
    rebuild: "run again, as it does not have the key",
    rewrite: `rewrite without ${counted}`,
    remove: `remove the whole file, as ${reason}`,
    publish: "publish again",
    redact: "redact samples and messages",
  }[action];
}

/** Places with the same words and the same day share an entry. */
function remainderLines(remaining: Remainder[]): string[] {
  const groups = new Map<string, string[]>();
  for (const { place, what, until } of [...remaining].sort((a, b) => (a.until ?? "").localeCompare(b.until ?? ""))) {
    const text = until ? `Until ${until.slice(0, 10)}: ${what}` : what;
    groups.set(text, [...(groups.get(text) ?? []), place]);
  }
  return [...groups].flatMap(([text, places]) => [`  ${places.join(", ")}`, `    ${text}`]);
}

export function erasurePlanText({ entity, columns, removed, remaining }: Erasure): string {
  const whom = `this ${columns.join(" and ")}`;
  return printable(
    [
      removed.length > 0 ? `Erasing ${whom} from ${entity}:` : `Nothing of ${whom} was found in ${entity}.`,
      ...alignColumns(removed.map((removal) => [`  ${removal.place}`, effectOf(removal)])),
      "Later loads leave the key out. This cannot be undone.",
      ...(remaining.length > 0 ? ["What stays:", ...remainderLines(remaining)] : []),
    ].join("\n"),
  );
}

export function erasureText({ entity, run, digest, removed, remaining }: Erasure): string {
  const places = plural(new Set(removed.map(({ place }) => place)).size, "place");
  return printable(
    [
      `Erased from ${entity}, in ${places}. Run ${run} has recorded it as ${digest}.`,
      ...(remaining.length > 0 ? ["What stays:", ...remainderLines(remaining)] : []),
    ].join("\n"),
  );
}
