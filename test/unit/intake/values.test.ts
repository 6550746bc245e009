import { describe, expect, test } from "vitest";
import { fileCases } from "./read-files.ts";

const given = fileCases();

function column(details, texts, { separator = ",", ...more } = {}) {
  const lines = texts.map((text) => `1${separator}"${text}"`);
  return given({ columns: { id: "int", v: details }, ...more }, [`id${separator}v`, ...lines].join("\n"));
}

function reads(details, texts, values, more = {}, note = undefined) {
  const verdict = column(details, texts, more);
  test(`${JSON.stringify([details, more])} reads ${texts.join("  ")}`, () => {
    expect(verdict().problems).toEqual([]);
    expect(verdict().values.map(([, value]) => value)).toEqual(values);
    if (note) expect(verdict().notes).toContain(note);
  });
}

function refuses(details, texts, message, more = {}, outcome = "error_types") {
  const verdict = column(details, texts, more);
  test(`${JSON.stringify([details, more])} refuses ${texts.join("  ")}`, () => {
    expect(verdict().outcome).toBe(outcome);
    expect(verdict().problems.at(-1)).toMatchObject({ column: "v", message: expect.stringMatching(message) });
  });
}

const MONEY = "decimal(10,2)";
const SEMICOLONS = { separator: ";" };

describe("numbers", () => {
  reads(MONEY, ["1.234,5", "1.500", "-,25"], ["1234.5", "1500", "-0.25"]);
  reads(MONEY, ["3,75"], ["3.75"], {}, "v was read with a decimal comma.");
  reads(
    MONEY,
    ["1,500", "2.5", "1,23,456"],
    ["1500", "2.5", "123456"],
    {},
    "v was read with commas between thousands.",
  );
  reads(MONEY, [" +1 234.500 ", ".0000", "1e3", "\u22127"], ["1234.5", "0", "1000", "-7"]);
  reads(MONEY, ["1,500"], ["1.5"], { csv: { decimal: "," } });
  reads(MONEY, ["1,500"], ["1500"], { csv: { thousands: "," } });
  reads(MONEY, ["(1,020.25)", "7.5-"], ["-1020.25", "-7.5"]);
  reads("decimal(10,3)", ["1.250"], ["1.250"]);
  reads("int", ["29", "1,099", "3.0", "2147483647"], ["29", "1099", "3", "2147483647"]);
  reads("double", ["359790.79999999999", "1E-3"], ["359790.79999999999", "0.001"]);
  refuses(MONEY, ["1,500", "7"], /could be 1500 or 1.5; set csv.decimal/);
  refuses(MONEY, ["1,500"], /ambiguous/, { bad_rows: { quarantine: "100%" } });
  refuses("decimal(10,3)", ["1.250"], /ambiguous/, SEMICOLONS);
  refuses("int", ["1.000", "12"], /could be 1 or 1000/, { separator: "\t" });

  const mixed = given({ columns: { price: "decimal(9,3)", rate: MONEY } }, "price\trate\n1.250\t2,5\n");
  test("a decimal comma in one column puts a point in another in doubt", () => {
    expect(mixed().problems).toMatchObject([{ column: "price", message: expect.stringMatching(/1.25 or 1250/) }]);
  });
  refuses(MONEY, ["1.256"], /nothing is rounded/);
  refuses(MONEY, ["2.5", "3,75"], /if a decimal comma is right/);
  refuses(MONEY, ["2.5"], /with a decimal comma/, { csv: { decimal: "," } });
  refuses("decimal(6,2)", ["1234567.00"], /too large/);
  refuses("int", ["1.500"], /could be 1.5 or 1500/);
  refuses("int", ["1.5"], /not a whole number/);
  refuses("int", ["2147483648"], /outside the range/);
  refuses("double", ["9007199254740993"], /more digits/);
  refuses("float", ["16777217"], /more digits/);
  refuses("double", ["1e999"], /outside the range/);
  for (const text of ["1d", "NaN", "1_000", "12,34,5", "-", "٣", "1\n2", "5%"])
    refuses("double", [text], /not a double/);

  const both = column("decimal(6,2)", ["3,75", "1234567.00"], SEMICOLONS);
  test("a decimal comma that the column contradicts is never 375", () =>
    expect(both().problems.map(({ line }) => line)).toEqual([2, 3]));
});

describe("exponents", () => {
  const WIDE = "decimal(30,4)";
  const exact = {
    ...{ "1.5E-3": "0.0015", "1E3": "1000", "1.5E+3": "1500", "1e+05": "100000", "1.25E7": "12500000" },
    ...{ "1.2345E+02": "123.45", "1.23456789012E+11": "123456789012", "0E+20": "0", "0.00E+00": "0" },
  };
  reads(WIDE, Object.keys(exact), Object.values(exact));
  reads("double", ["8.94412E+19"], ["89441200000000000000"]);
  for (const text of ["8.94412E+19", "8,94412E+19", "-8.94412e19", "(1.2E+11)", "1E+15", "1.23E+08", "1.23457e+06"])
    refuses(WIDE, [text], /last digits are gone.*export it again/);
  refuses("decimal(20,0)", ["89441200000000000001", "8.94412E+19"], /last digits are gone/);
  refuses("bigint", ["1.23457E+11"], /last digits are gone/);
  refuses("int", ["1E3"], /not an int/);

  const json = given({ type: "json", columns: { v: WIDE } }, '{"v":8.94412E+19}\n{"v":"8.94412E+19"}\n{"v":1e3}');
  test("JSON numbers and texts are held to the same", () =>
    expect(json()).toMatchObject({ problems: [{ line: 1 }, { line: 2 }], values: [["1000"]] }));

  const shortened = column("string", ["007", "8.94412E+19"], { keys: ["v"] });
  const codes = column("string", ["12E45", "1E+03", "+4930123", "about 1.2E+19"]);
  test("a text is kept, with a note if it looks like a shortened number", () => {
    expect(shortened().values.map(([, value]) => value)).toEqual(["007", "8.94412E+19"]);
    expect(shortened().notes).toEqual([expect.stringMatching(/^v has texts .* dropped their last digits/)]);
    expect(codes()).toMatchObject({ outcome: "loaded", notes: [] });
  });
});

describe("dates and times", () => {
  reads("date", ["03/04/2026", "13/4/2026"], ["2026-04-03", "2026-04-13"], {}, "v was read as d/M/yyyy.");
  reads("date", ["03/04/2026", "4/13/2026"], ["2026-03-04", "2026-04-13"]);
  reads("date", ["04/04/2026", ""], ["2026-04-04", null]);
  reads("date", ["5-Mar-2026"], ["2026-03-05"]);
  reads("date", ["2026-03-05 00:00:00.000"], ["2026-03-05"]);
  reads({ type: "date", format: "MM/dd/yy" }, ["03/04/26"], ["2026-03-04"]);
  reads(
    "timestamp",
    ["2026-03-05T01:02:03.120000000+02:00", "2026-03-05"],
    ["2026-03-04T23:02:03.120000", "2026-03-05T00:00:00"],
  );
  reads("timestamp", ["12/25/2026 12:05 AM"], ["2026-12-25T00:05:00"]);
  const berlin = { timezone: "Europe/Berlin" };
  reads(
    "timestamp",
    ["2026-07-01 12:00:00", "2026-07-01 12:00:00Z"],
    ["2026-07-01T10:00:00", "2026-07-01T12:00:00"],
    berlin,
  );
  reads({ type: "timestamp", format: "yyyyMMdd'T'HHmm" }, ["20260305T0102"], ["2026-03-05T01:02:00"]);
  refuses("date", ["03/04/2026"], /could be 2026-04-03 or 2026-03-04; set format:/);
  refuses("date", ["13/04/2026", "04/13/2026"], /not a date as the column has them/);
  refuses({ type: "date", format: "dd/MM/yyyy" }, ["2026-03-04"], /dd\/MM\/yyyy/);
  for (const text of [
    "2026-02-30",
    "2100-02-29",
    "2026-04-31",
    "2026-13-01",
    "0000-01-01",
    "2024",
    "2024-01-05 junk",
    "03/04/26",
    "45123",
  ])
    refuses("date", [text], /not a date/);
  refuses("date", ["2026-03-05 10:00"], /time of day/);
  refuses("timestamp", ["2026-03-05 24:00:00"], /not a timestamp/);
  refuses("timestamp", ["2026-03-05 01:02:03.1234567"], /microsecond/);
  refuses("timestamp", ["2026-03-29 02:30:00"], /skip or repeat/, berlin);
  refuses("timestamp_ntz", ["2026-03-05 01:02:03Z"], /time zone/);

  const late = column("date", [...Array(60_000).fill("03/04/2026"), "04/13/2026"]);
  test("a spelling that the last row settles holds for the first", () =>
    expect(new Set(late().values.map(([, day]) => day))).toEqual(new Set(["2026-03-04", "2026-04-13"])));
  const lateComma = column("decimal(10,3)", [...Array(60_000).fill("1.500"), "2,5"]);
  test("so does a decimal mark", () =>
    expect(new Set(lateComma().values.map(([, value]) => value))).toEqual(new Set(["1500", "2.5"])));
});

describe("years of two digits", () => {
  const short = { type: "date", format: "dd/MM/yy" };
  const from = (year) => ({ ...short, century_from: year });
  reads(short, ["29/02/00", "31/12/49"], ["2000-02-29", "2049-12-31"]);
  reads(from(1930), ["31/12/85", "01/01/30", "31/12/29"], ["1985-12-31", "1930-01-01", "2029-12-31"]);
  reads(from(2000), ["31/12/85"], ["2085-12-31"]);
  reads({ type: "timestamp", format: "yyMMdd", century_from: 1950 }, ["991231 23:59"], ["1999-12-31T23:59:00"]);
  reads({ type: "date", format: "'yy' yyyy-MM" }, ["yy 2085-12"], ["2085-12-01"]);
  refuses(short, ["31/12/85"], /could be 1985 or 2085; set century_from/);
  refuses({ type: "timestamp_ntz", format: "d-MMM-yy H:mm" }, [" 1-Jan-50 8:00"], /century_from/);
  refuses(short, ["31/02/85"], /not a date/);
  refuses(from(1900), ["29/02/00"], /not a date/);
  refuses({ ...from(1930), min: "2000-01-01" }, ["31/12/85"], /below the min/, {}, "error_rules");
});

describe("booleans and rules", () => {
  reads("boolean", ["Y", "n"], ["true", "false"], {}, "v was read with y/n for true/false.");
  reads({ type: "boolean", format: "ja/nein" }, ["JA", "nein"], ["true", "false"]);
  refuses("boolean", ["2"], /not a boolean/);
  refuses({ type: "boolean", format: "Y/N" }, ["true"], /Y\/N/);
  reads({ type: MONEY, min: 0, max: 9.5, accepted: [0, 9.5] }, ["0", "9.50", ""], ["0", "9.50", null]);
  const breaks = (details, text, message, more) => refuses(details, [text], message, more, "error_rules");
  breaks({ type: "string", nullable: false }, " ", /may not be empty/);
  breaks("int", "-", /may not be empty/, { keys: ["v"], csv: { null_values: ["-"] } });
  breaks({ type: "string", accepted: ["WA", "OR"] }, "wa", /accepted values: WA, OR/);
  breaks({ type: "int", min: 0 }, "-1", /below the min of 0/);
  breaks({ type: "date", max: "2026-01-01" }, "25/01/2026", /above the max/);
  breaks({ type: "timestamp", min: "2026-01-01" }, "2025-12-31 23:59:59.5", /below the min/);
  breaks({ type: "varchar(2)", pattern: "[A-Z]+" }, "AB1", /pattern.*3 characters/);
});
