/** Regular expressions that both sides apply, in any letter case. */

/** The end of the name of a file that is still being written. */
export const UNFINISHED_FILE = "[.](tmp|part|partial|filepart|crdownload)$";

/** SQL words whose value may differ between two runs on the same tables. */
export const VOLATILE_WORDS = "current_\\w+|localtimestamp|session_user|tablesample";

/** Texts that Spark casts to a time by the clock. */
export const VOLATILE_TEXTS = "now|today|yesterday|tomorrow";

/** SQL functions whose result may differ between two runs on the same tables. */
export const VOLATILE_FUNCTIONS = [
  "now|getdate|curdate|unix_timestamp",
  "rand\\w*|uniform|uuid|shuffle|aes_encrypt",
  "monotonically_increasing_id|spark_partition_id|input_file_\\w+",
  "user|is_\\w*member|secret|try_secret",
  "reflect|try_reflect|java_method|http_request|ai_\\w+",
  "identifier|table_changes|read_\\w+",
];
