"""The table properties that several parts of the runtime read."""

OWNER_PROPERTY = "lakewright.entity"
"""On every table and view that Lakewright created: the entity that made it."""

CONTENT_PROPERTY = "lakewright.content"
"""On a view of exported files: its fingerprint, which changes when its rows do."""


MEMBERS_PROPERTY = "lakewright.members"
"""On a dimension with history or a surrogate key: the keys and conventions under which it is known to be sound."""

LAST_KEY_PROPERTY = "lakewright.last_key"
"""Set before rows leave the table, so that their keys are not given out again."""

UNKNOWN_KEY_PROPERTY = "lakewright.unknown_member"
"""On a dimension with an unknown member: the SQL condition that finds its row."""

FIRST_ID_PROPERTY = "lakewright.first_id"
"""Delta gives a table a new id when it is replaced, though its history goes on. This keeps the one that it had."""
