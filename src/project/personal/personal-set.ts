/** Which of a table's columns are personal, where not all its columns are known. Names are in lower case. */

export interface PersonalSet {
  columns: string[];
  /** Where it cannot be told which: every column counts but these. */
  allBut?: string[] | undefined;
}

export const NOTHING_PERSONAL: PersonalSet = { columns: [] };
export const ALL_PERSONAL: PersonalSet = { columns: [], allBut: [] };

export const hasPersonal = ({ columns, allBut }: PersonalSet): boolean => columns.length > 0 || allBut !== undefined;

export function isPersonal({ columns, allBut }: PersonalSet, column: string): boolean {
  const name = column.toLowerCase();
  return columns.includes(name) || (allBut !== undefined && !allBut.includes(name));
}

export function unionOf(...sets: PersonalSet[]): PersonalSet {
  const columns = [...new Set(sets.flatMap((set) => set.columns.map((name) => name.toLowerCase())))].sort();
  const doubt = sets.find(({ allBut }) => allBut)?.allBut;
  if (!doubt) return { columns };
  return { columns, allBut: doubt.filter((name) => !sets.some((set) => isPersonal(set, name))).sort() };
}

export function without({ columns, allBut }: PersonalSet, cleared: string[]): PersonalSet {
  const names = cleared.map((name) => name.toLowerCase());
  const kept = columns.filter((name) => !names.includes(name));
  return allBut ? { columns: kept, allBut: [...new Set([...allBut, ...names])].sort() } : { columns: kept };
}
