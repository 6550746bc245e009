"""Marks a function as a fast path: it does what a plainer one does, for less, or declines by giving None or False."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Outcome = TypeVar("_Outcome")


def fast_path(function: Callable[_Arguments, _Outcome]) -> Callable[_Arguments, _Outcome | None]:
    """The tests and the benchmark put a `fast_path_switch` into the notebook, to compare each with the plain way."""

    @functools.wraps(function)
    def attempt(*values: _Arguments.args, **named: _Arguments.kwargs) -> _Outcome | None:
        switch = globals().get("fast_path_switch", lambda name, take: take())
        outcome: _Outcome | None = switch(function.__name__, lambda: function(*values, **named))
        return outcome

    return attempt
