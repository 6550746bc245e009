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

/** A table is run or published again, and old messages lose their personal values, whoever is asked for. */
const wasFound = (removed: Removal[]): boolean =>
  removed.some(({ action }) => !["rebuild", "publish", "redact"].includes(action));

export function erasurePlanText({ entity, columns, removed, remaining }: Erasure): string {
  const whom = `this ${columns.join(" and ")}`;
  return printable(
    [
      wasFound(removed) ? `Erasing ${whom} from ${entity}:` : `Nothing of ${whom} was found in ${entity}.`,
      ...alignColumns(removed.map((removal) => [`  ${removal.place}`, effectOf(removal)])),
      "Later loads leave the key out. This cannot be undone.",
      ...(remaining.length > 0 ? ["What stays:", ...remainderLines(remaining)] : []),
    ].join("\n"),
  );
}

export function erasureText({ entity, run, digest, removed, remaining }: Erasure): string {
  const places = plural(new Set(removed.map(({ place }) => place)).size, "place");
  const outcome = wasFound(removed)
    ? `Erased from ${entity}, in ${places}.`
    : `No row or file of ${entity} had this key. Check its spelling, unless it was erased before.`;
  return printable(
    [
      `${outcome} Run ${run} has recorded it as ${digest}.`,
      ...(remaining.length > 0 ? ["What stays:", ...remainderLines(remaining)] : []),
    ].join("\n"),
  );
}
