"""A property that is worked out once for each object."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Kept = TypeVar("_Kept")


class kept_property(Generic[_Kept]):
    """Before Python 3.12, `functools.cached_property` has one lock for all objects, so steps would take turns."""

    def __init__(self, work_out: Callable[[Any], _Kept]) -> None:
        self._work_out = work_out

    def __get__(self, holder: object, _class: type) -> _Kept:
        kept: _Kept = vars(holder).setdefault(self._work_out.__name__, self._work_out(holder))
        return kept
