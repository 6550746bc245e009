/** The columns that most likely identify a row of a sample. */

interface Candidate {
  name: string;
  type: string;
  values: (string | null)[];
}

export const SOUNDS_LIKE_KEY = /(^|_)(id|key|code|no|nr|num|number|sku|uuid|guid|isbn)$/;
const MAX_PAIRED = 6;

/** A unique column that is named like a key or comes first; else a unique pair of such columns and dates; else none. */
export function guessKey(columns: Candidate[]): string[] {
  const [first] = columns;
  if (!first || first.values.length < 2) return [];
  const usable = columns.filter(
    ({ type, values }) => !/^(decimal|double|boolean)/.test(type) && !values.includes(null),
  );
  const likely = usable.filter((column) => column === first || SOUNDS_LIKE_KEY.test(column.name));
  const named = likely.filter(({ name }) => SOUNDS_LIKE_KEY.test(name));
  const parts = usable
    .filter(
      (column) => likely.includes(column) || /^(date|timestamp)/.test(column.type) || /(^|_)line$/.test(column.name),
    )
    .slice(0, MAX_PAIRED);
  const choices = [
    ...[...named, ...likely].map((column) => [column]),
    ...parts.flatMap((column, index) => parts.slice(index + 1).map((other) => [column, other])),
  ];
  const isUnique = (choice: Candidate[]) =>
    new Set(first.values.map((_, row) => JSON.stringify(choice.map(({ values }) => values[row])))).size ===
    first.values.length;
  return choices.find(isUnique)?.map(({ name }) => name) ?? [];
}
