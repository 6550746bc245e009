/** `personal` as a definition writes it under `columns`. */

type Columns = Record<string, string | { personal?: boolean | undefined }>;

/** Takes the checked input of any kind, with or without columns. */
export function readPersonal(input: object): { personal?: Record<string, boolean> } {
  const marks = Object.entries((input as { columns?: Columns }).columns ?? {}).flatMap(([name, said]) =>
    typeof said === "object" && said.personal !== undefined ? [[name, said.personal] as const] : [],
  );
  return marks.length > 0 ? { personal: Object.fromEntries(marks) } : {};
}
