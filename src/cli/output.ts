/** Results go to standard output; progress and failures to standard error. */
import picocolors from "picocolors";
import { LakewrightError, messageOf } from "../errors.ts";

export const colors = picocolors.createColors(
  Boolean(process.stdout.isTTY && process.stderr.isTTY) && !process.env.NO_COLOR,
);

/** Users' data with control codes made visible, so that it cannot steer the terminal. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])\p{Cc}/gu, (code) =>
    JSON.stringify(code)
      .slice(1, -1)
      .replace(/\p{Cc}/u, "?"),
  );
}

export function say(line: string): void {
  process.stderr.write(`${line}\n`);
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

/** Lines of aligned columns. `alignRight` holds the indexes of columns of numbers. */
export function alignColumns(rows: string[][], alignRight: number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  const pad = (cell: string, index: number) =>
    cell[alignRight.includes(index) ? "padStart" : "padEnd"](widths[index] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}

/** Only our own bugs get a stack. */
export function sayFailure(error: unknown): void {
  const known = error instanceof LakewrightError ? error : undefined;
  const fromSystem = error instanceof Error && "syscall" in error;
  const message = messageOf(error);
  say(`${colors.red("error:")} ${printable(known || fromSystem ? message : ((error as Error).stack ?? message))}`);
  if (known?.hint) say(`  hint: ${printable(known.hint)}`);
}

export function printFailureJson(error: unknown): void {
  const known = error instanceof LakewrightError ? error : undefined;
  const diagnostics = known && "diagnostics" in known ? known.diagnostics : undefined;
  printJson({ error: messageOf(error), hint: known?.hint ?? null, diagnostics });
}
