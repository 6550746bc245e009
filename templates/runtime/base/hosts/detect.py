"""Tells which platform a notebook runs on."""

from collections.abc import Callable
from typing import Any

from ..host import Host
from ..settings import Settings, read_settings
from .databricks import DatabricksHost
from .fabric import FabricHost
from .local import LocalHost

_HOSTS_BY_UTILITIES: dict[str, Callable[[dict[str, Any], Any], Host]] = {
    "notebookutils": FabricHost,
    "dbutils": DatabricksHost,
}
"""By the global that the platform gives a notebook. The first that is there counts: `dbutils` may be a stand-in."""


def host_and_settings(notebook: dict[str, Any]) -> tuple[Host, Settings]:
    """`notebook` is the notebook's globals. Only the settings tell the local engine from what it imitates."""
    name = next(name for name in _HOSTS_BY_UTILITIES if name in notebook)
    host = _HOSTS_BY_UTILITIES[name](notebook, notebook[name])
    settings = read_settings(host)
    return LocalHost(host) if settings.platform == "local" else host, settings
