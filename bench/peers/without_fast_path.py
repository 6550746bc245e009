"""An engine plugin: the fast path named in `without` declines."""

from typing import Any


def prepare(namespace: dict[str, Any], options: dict[str, str]) -> None:
    namespace["fast_path_switch"] = lambda name, take: None if name == options["without"] else take()
