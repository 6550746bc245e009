"""The table properties and hidden columns that several parts of the runtime read, and how a statement sets them."""

import re

from ..base.sql import sql_properties

OWNER_PROPERTY = "lakewright.entity"
"""On every table and view that Lakewright created: the entity that made it."""

CONTENT_PROPERTY = "lakewright.content"
"""On a view of exported files: its fingerprint, which changes when its rows do."""

VIEW_PROPERTY = "lakewright.view"
"""On the view of an entity with `load: view`: the fingerprint of its definition."""

MEMBERS_PROPERTY = "lakewright.members"
"""On a dimension with history or a surrogate key: the keys and conventions under which it is known to be sound."""

LAST_KEY_PROPERTY = "lakewright.last_key"
"""Set before rows leave the table, so that their keys are not given out again."""

UNKNOWN_KEY_PROPERTY = "lakewright.unknown_member"
"""On a dimension with an unknown member: the SQL condition that finds its row."""

FIRST_ID_PROPERTY = "lakewright.first_id"
"""Delta gives a table a new id when it is replaced, though its history goes on. This keeps the one that it had."""

WRITE_ID_PROPERTY = "lakewright.write"
"""The id of the write that made the table."""

UPDATES_COLUMN = "_lakewright_updates"
"""Under `on_update` with an order: which of a key's rows gave each value. See load/update_events.py."""

STATED_COLUMN = "_lakewright_stated"
"""Under `on_update` in a dated history: a version's rows as they came. See model/history_stated.py."""

HIDDEN_COLUMNS = (UPDATES_COLUMN, STATED_COLUMN)
"""A table's own records, which no stage that reads it passes on."""

PERSONAL_TAG = "lakewright_personal"
"""In Unity Catalog, on each personal column."""

AUTO_CLUSTERING_PROPERTY = "clusterByAuto"

_SET_BY_THE_PLATFORM = (
    *("delta.columnMapping.max", "delta.rowTracking.", "delta.inCommitTimestampEnablement", "clusteringColumns"),
    *("delta.coordinatedCommits.", "delta.workloadBasedColumns.", "io.unitycatalog.tableId", "ucTableId"),
    AUTO_CLUSTERING_PROPERTY,
)


def restated_properties(properties: dict[str, str]) -> dict[str, str]:
    """Those that a statement which replaces the table must name again. It may be refused for naming the others."""
    return {
        key: value
        for key, value in properties.items()
        if key != WRITE_ID_PROPERTY and not key.startswith(_SET_BY_THE_PLATFORM)
    }


def with_properties(clauses: str, properties: dict[str, str]) -> str:
    """A user's clauses of a CREATE statement, with those of `properties` that they do not set."""
    ours = sql_properties({key: value for key, value in properties.items() if key not in clauses})
    if not ours:
        return clauses
    merged, found = re.subn(r"(?i)\bTBLPROPERTIES\s*\(", lambda match: f"{match[0]}{ours}, ", clauses, count=1)
    return merged if found else f"{clauses} TBLPROPERTIES ({ours})"
