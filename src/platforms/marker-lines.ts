/**
 * Neither source format can escape a line that looks like one of its markers. In a user's own Python such a line is
 * a comment or sits in a string, where a backslash-newline in the middle of it leaves the value as it was.
 */
export function defuseMarkers(python: string): string {
  return python.replace(
    /^# (?=COMMAND -{10}|MAGIC\b|DBTITLE \d|META |(?:CELL|PARAMETERS CELL|MARKDOWN|METADATA) \*{20})/gm,
    (found, at: number) => (insideString(python.slice(0, at)) ? `#\\\n${found.slice(1)}` : "#  "),
  );
}

function insideString(before: string): boolean {
  const closed =
    /#.*|"""(?:\\[\s\S]|[^\\])*?"""|'''(?:\\[\s\S]|[^\\])*?'''|("""|''')|"(?:\\[\s\S]|[^"\\\n])*"|'(?:\\[\s\S]|[^'\\\n])*'/g;
  return [...before.matchAll(closed)].some((match) => match[1] !== undefined);
}

export function prefixLines(prefix: string, text: string): string {
  return text
    .split("\n")
    .map((line) => `${prefix} ${line}`.trimEnd())
    .join("\n");
}
