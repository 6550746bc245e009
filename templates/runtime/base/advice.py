"""The way out of a failure that comes from how a workspace is set up. Each `Host` has a table of them."""

import re
from collections.abc import Callable, Iterable

from .errors import error_names, explain
from .masking import masking

Advice = tuple[str, str | Callable[[re.Match[str]], str]]
"""A pattern, and what to say where it is found, as `re.sub` takes a replacement."""

NO_EGRESS = (
    r"UnknownHostException|NoRouteToHostException|gaierror|[Nn]ame resolution|Name or service not known"
    r"|Network is unreachable|urlopen error|[Cc]annot reach |onnection attempt failed|TCP/IP connection to the host"
    r"|link failure|[Cc]onnect(ion)? timed out|Socket fail to connect"
)
"""How Python and the JDBC drivers say that a host cannot be reached."""

_MOST_CAUSES = 5


def find_advice(table: Iterable[Advice], error: BaseException) -> str:
    """The first that fits the words, classes or codes of the error, or of one that it was raised in place of."""
    causes = [error]
    while len(causes) < _MOST_CAUSES and (cause := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(cause)
    with masking(None):  # the words are only searched
        text = "\n".join(line for cause in causes for line in (explain(cause), *sorted(error_names(cause))))
    for pattern, way_out in table:
        if found := re.search(pattern, text):
            return way_out(found) if callable(way_out) else found.expand(way_out)
    return ""
