"""Regular expressions that both sides apply, in any letter case."""

# Do not edit: scripts/contract.mjs writes this from src/contract/patterns.ts.

UNFINISHED_FILE = "[.](tmp|part|partial|filepart|crdownload)$"

VOLATILE_WORDS = "current_\\w+|localtimestamp|session_user|tablesample"

VOLATILE_TEXTS = "now|today|yesterday|tomorrow"

VOLATILE_FUNCTIONS = [
    "now|getdate|curdate|unix_timestamp",
    "rand\\w*|uniform|uuid|shuffle|aes_encrypt",
    "monotonically_increasing_id|spark_partition_id|input_file_\\w+",
    "user|is_\\w*member|secret|try_secret",
    "reflect|try_reflect|java_method|http_request|ai_\\w+",
    "identifier|table_changes|read_\\w+",
]
