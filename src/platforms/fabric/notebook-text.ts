/** A notebook as a plan compares it: where it is, and its cells. Fabric rewrites metadata and spacing as it likes. */

import { parseJson } from "../../http/json.ts";
import { type Block, fabricSource } from "./notebook-format.ts";

const MARKER = /^# (CELL|PARAMETERS CELL|MARKDOWN|METADATA) \*{20}$/m;

export interface Dependencies {
  lakehouse?: { default_lakehouse?: string; [more: string]: unknown } | null;
  environment?: { environmentId?: string; workspaceId?: string } | null;
}

export interface ParsedNotebook {
  blocks: Block[];
  dependencies: Dependencies;
}

export function parseNotebook(source: string): ParsedNotebook {
  const [, ...pieces] = source.replaceAll("\r\n", "\n").split(MARKER);
  const parsed: ParsedNotebook = { blocks: [], dependencies: {} };
  for (let at = 0; at < pieces.length; at += 2) {
    const marker = pieces[at] as Block["marker"] | "METADATA";
    const text = (pieces[at + 1] ?? "").replace(/^\n+/, "").trimEnd();
    if (marker === "MARKDOWN") parsed.blocks.push({ marker, text: text.replace(/^#$/gm, "# ") });
    else if (marker !== "METADATA") parsed.blocks.push({ marker, text });
    else if (at === 0) {
      const metadata = parseJson(text.replace(/^# META ?/gm, "")) as Partial<ParsedNotebook> | undefined;
      parsed.dependencies = metadata?.dependencies ?? {};
    }
  }
  return { ...parsed, blocks: parsed.blocks.filter(({ text }) => text) };
}

/** `facts` go first, one to a line. `parseNotebook` passes over them. */
export function comparableText(facts: Record<string, string | undefined>, blocks: Block[]): string {
  const lines = Object.entries(facts).flatMap(([name, value]) => (value ? `# ${name}: ${value}\n` : []));
  return `${lines.join("")}${fabricSource(blocks).replace(/^# METADATA \*{20}\n\n(# META .*\n)+\n?/gm, "")}`;
}

/** The orchestrator with another default for its `job` parameter. */
export function withJob(blocks: Block[], job: string): Block[] {
  const choose = (text: string) => text.replace(/^job = ""$/m, () => `job = ${JSON.stringify(job)}`);
  return blocks.map((block) => (block.marker === "PARAMETERS CELL" ? { ...block, text: choose(block.text) } : block));
}
