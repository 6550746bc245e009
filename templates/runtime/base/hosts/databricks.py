"""Databricks: `dbutils`, widgets as parameters, and notebooks by their path."""

import re
from typing import Any

from ..advice import NO_EGRESS
from ..host import Host


def _grant_advice(found: re.Match[str]) -> str:
    rights, kind, name = found.groups()
    quoted = ".".join(part if re.fullmatch(r"\w+", part) else f"`{part}`" for part in name.replace("`", "").split("."))
    return (
        f"Ask its owner to run: GRANT {rights.replace(' and ', ', ')} ON {kind.upper()} {quoted} "
        "TO `<the job's Run as>`."
    )


_DATABRICKS_ADVICE = (
    (
        r"(?i)permission SELECT on any file",
        "This compute asks for that right before it uses a JDBC driver. An admin can run GRANT SELECT ON ANY FILE TO "
        "`<the job's Run as>`, which is a broad right. Otherwise set `compute` to a dedicated cluster.",
    ),
    (
        r"does not have (?:permission )?([A-Z]+(?:(?:,| and)? [A-Z]+)*) (?:privilege )?on "
        r"(?i:(catalog|schema|table|view|volume|function)) ['`]([^'\s]+)['`]",
        _grant_advice,
    ),
    (
        r"is not an owner of|does not have MANAGE",
        "Make the job's Run as its owner (ALTER … OWNER TO), or grant it MANAGE.",
    ),
    (
        r"(?i)VOLUME_NOT_FOUND|\bvolume \S+ does not exist",
        "Check `files` on the target, or make the volume with CREATE VOLUME.",
    ),
    (
        r"NO_SUCH_CATALOG|CATALOG_NOT_FOUND|is not accessible in current workspace",
        "Check the catalog's name, and that it is bound to this workspace.",
    ),
    (
        r"(?i)Secret does not exist with scope|(READ|get) permission on (secret )?scope|secret-scopes\.secrets",
        "Check `secrets` on the target. Add the secret with `databricks secrets put-secret <scope> <name>`, and let "
        "the job's Run as read it with `databricks secrets put-acl <scope> <principal> READ`.",
    ),
    (
        r"Unable to access the notebook|[Nn]otebook not found",
        "Check that the notebook is there, and give the job's Run as CAN RUN on its folder.",
    ),
    (
        r"QUOTA_EXCEEDED",
        "Unity Catalog holds as many of these as it allows. Drop some (`lakewright clean` drops a sandbox), or ask "
        "Databricks for a higher quota.",
    ),
    (
        r"RESOURCE_EXHAUSTED|free daily limit|limit for se[rv]+erless",
        "The workspace is at its limit of compute. Run again when other work has ended, or lower `parallelism`. Free "
        "Edition's allowance comes back the next day.",
    ),
    (
        r"JDBC driver is not installed",
        "Serverless compute takes no drivers. Set `compute` to a cluster that has this one as a library.",
    ),
    (
        r"PERMISSION_DENIED|INSUFFICIENT_PERMISSIONS|AccessDeniedException",
        "The job's Run as lacks a right. It needs USE CATALOG, USE SCHEMA, READ VOLUME and WRITE VOLUME for `files`, "
        "and CREATE TABLE, SELECT and MODIFY in the schemas that it writes.",
    ),
    (
        NO_EGRESS,
        "If the address is right, this compute may have no way out to it. Free Edition reaches only a few sites; "
        "elsewhere, ask an admin to allow the host in the network policy or the firewall.",
    ),
)


class DatabricksHost(Host):
    advice = _DATABRICKS_ADVICE
    views_have_grants = True
    has_unity_catalog = True

    def notebook_address(self, project: str, folder: str, path: str) -> str:
        return f"{folder.rstrip('/')}/{path}"

    def parameter(self, name: str) -> str:
        try:
            return str(self.utils.widgets.get(name)).strip()
        except Exception:
            return ""

    def secret(self, store: str, name: str) -> str:
        return str(self.utils.secrets.get(store, name))

    def move(self, source: str, destination: str) -> bool:
        return self.utils.fs.mv(source, destination) is not False

    def is_folder(self, listed: Any) -> bool:
        return bool(listed.name.endswith("/"))

    def modified_ms(self, listed: Any) -> int:
        return int(getattr(listed, "modificationTime", 0) or 0)
