/** Markdown for a pull request. */
import { printable } from "./output.ts";

/** GitHub takes 65,536 characters in a comment. */
const MAX_MARKDOWN_CHARACTERS = 60_000;
export const MAX_MARKDOWN_ROWS = 200;

/** Users' text on one line, where it can start no markup, HTML or table cell. */
export const inline = (text: string): string =>
  text.replace(/[\s\p{Cc}]+/gu, " ").replace(/[&<>|`*_[\]\\@#~$]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Adds as many details as fit, each folded, in a block that its text cannot end. `ifCut` tells of what is left out. */
export function withDetails(
  blocks: string[],
  details: { title: string; text: string | null | undefined }[],
  isCutAlready: boolean,
  ifCut: string,
): string {
  let [markdown, isCut] = [blocks.join("\n\n"), isCutAlready];
  for (const { title, text } of details) {
    if (!text) continue;
    const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3));
    const block = `<details><summary>${inline(title)}</summary>\n\n${fence}diff\n${printable(text)}\n${fence}\n\n</details>`;
    if (markdown.length + block.length > MAX_MARKDOWN_CHARACTERS) isCut = true;
    else markdown += `\n\n${block}`;
  }
  return isCut ? `${markdown}\n\n${ifCut}` : markdown;
}
