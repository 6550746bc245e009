"""An engine plugin that puts `dbutils.fs` under the storage profile."""

from typing import Any

import storage


def prepare(namespace: dict[str, Any], options: dict[str, str]) -> None:
    storage.delay_utilities(namespace["dbutils"].fs)
