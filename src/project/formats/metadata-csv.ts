/** A metadata CSV has a row per column and may describe several formats. Each becomes the shape of the YAML. */
import { parse } from "csv-parse/sync";
import type { Location, Report } from "../diagnostics.ts";
import type { Source } from "../yaml-source.ts";

const HEADINGS = ["formatname", "columname", "datatype", "iskeyfield"] as const;
type Heading = (typeof HEADINGS)[number];
type Row = Record<Heading, string> & { at(heading: Heading): Location };

const headingOf = (cell: string) => cell.toLowerCase().replace(/[\s_]/g, "").replace("columnname", "columname");

export function readMetadataCsv(file: string, text: string, report: Report): { name: string; source: Source }[] {
  const formats = new Map<string, Row[]>();
  for (const row of readRows(file, text, report)) {
    const rows = formats.get(row.formatname.toLowerCase()) ?? [];
    if (rows.some(({ columname }) => columname === row.columname)) {
      report(row.at("columname"), `the column "${row.columname}" is listed twice`, "Remove one of the rows.");
      continue;
    }
    if (!/^([01](\.0)?|true|false|)$/i.test(row.iskeyfield)) {
      report(row.at("iskeyfield"), `iskeyfield cannot be "${row.iskeyfield}"`, "Write 1 for a key column, or 0.");
    }
    formats.set(row.formatname.toLowerCase(), [...rows, row]);
  }
  return [...formats.values()].map((rows) => {
    const first = rows[0] as Row;
    const keys = rows.filter(({ iskeyfield }) => /^(1|true)/i.test(iskeyfield));
    const value = {
      columns: Object.fromEntries(rows.map(({ columname, datatype }) => [columname, datatype])),
      keys: keys.length > 0 ? keys.map(({ columname }) => columname) : undefined,
    };
    const locate: Source["locate"] = ([key, inner], part) => {
      if (key === "keys") return (keys[Number(inner)] ?? first).at("iskeyfield");
      const row = key === "columns" ? rows.find(({ columname }) => columname === inner) : undefined;
      return row ? row.at(part === "key" ? "columname" : "datatype") : first.at("formatname");
    };
    return { name: first.formatname, source: { value, locate } };
  });
}

function readRows(file: string, text: string, report: Report): Row[] {
  const lines = text.split(/\r\n?|\n/);
  const top = Math.max(
    0,
    lines.findIndex((line) => headingOf(line).includes("formatname")),
  );
  const delimiter = /[,;\t|]/.exec(lines[top] ?? "")?.[0] ?? ",";
  const records: { cells: string[]; line: number }[] = [];
  try {
    parse(lines.slice(top).join("\n"), {
      delimiter,
      bom: true,
      trim: true,
      relax_column_count: true,
      on_record: (cells, context) => void records.push({ cells, line: top + context.lines }),
    });
  } catch (error) {
    const { message, lines: line = 1 } = error as Error & { lines?: number };
    report({ file, line: top + line, column: 1 }, `not valid CSV: ${message}`, "Check its quotes.");
    return [];
  }
  const [header, ...body] = records.filter(({ cells }) => cells.some(Boolean));
  const headings = header?.cells.map(headingOf) ?? [];
  const missing = HEADINGS.filter((heading) => !headings.includes(heading));
  if (missing.length > 0) {
    const hint = `Start the file with the line ${HEADINGS.join(",")}.`;
    report({ file, line: top + 1, column: 1 }, `the header lacks ${missing.join(", ")}`, hint);
    return [];
  }
  return body.flatMap(({ cells: written, line }) => {
    const cells = [...written];
    const type = headings.indexOf("datatype");
    // decimal(10,2) without quotes is cut at its comma.
    if (/\(\d+$/.test(cells[type] ?? "")) cells.splice(type, 2, `${cells[type]},${cells[type + 1]}`);
    if (cells.length !== headings.length) {
      const message = `the row has ${cells.length} fields and the header ${headings.length}`;
      report({ file, line, column: 1 }, message, "Give every row a value under each heading.");
      return [];
    }
    const at = (heading: Heading): Location => {
      const before = (lines[line - 1] ?? "").split(delimiter).slice(0, headings.indexOf(heading));
      return { file, line, column: before.reduce((sum, cell) => sum + cell.length + 1, 1) };
    };
    const values = Object.fromEntries(HEADINGS.map((heading) => [heading, cells[headings.indexOf(heading)] ?? ""]));
    return [{ ...(values as Record<Heading, string>), at }];
  });
}
