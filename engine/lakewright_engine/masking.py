"""Both platforms mask the secrets that a notebook has fetched in what it prints. So does the engine."""

import json
import re
from typing import Any, TextIO
from urllib.parse import quote, quote_plus

_SHORTEST_LINE = 8


class Mask:
    def __init__(self) -> None:
        self._spellings: set[str] = set()

    def add(self, secret: str) -> None:
        lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_LINE]
        escaped = [repr(secret)[1:-1], repr(secret.encode())[2:-1], json.dumps(secret)[1:-1]]
        in_url = [quote(secret), quote(secret, safe=""), quote_plus(secret)]
        self._spellings.update({secret, secret.strip(), *lines, *escaped, *in_url} - {""})

    def apply(self, text: str) -> str:
        spellings = sorted({"[secret]", *self._spellings.copy()}, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, spellings)), "[secret]", text)


ENGINE_LOG_MASK = Mask()
"""Of every execution's secrets, as they share the process's streams."""


class MaskedStream:
    """For what does not go through a notebook's `print`, such as `rows.show()` and `logging`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(ENGINE_LOG_MASK.apply(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
