/** The definitions of the tables gold.t0 and on, each with a key and a check. */
export function manyTables(count, queryOf) {
  const files = {};
  for (let index = 0; index < count; index++) {
    files[`models/tables/t${index}.yml`] = "keys: [id]\nchecks: [not_null: [id]]";
    files[`models/tables/t${index}.sql`] = queryOf(index);
  }
  return files;
}
