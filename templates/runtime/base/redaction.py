"""Keeps secrets out of messages."""

import json
import re
from urllib.parse import quote, quote_plus

_HIDDEN_MARK = "[secret]"
_SHORTEST_FRAGMENT = 8


class Secrets:
    def __init__(self) -> None:
        self._spellings: set[str] = set()

    def hide(self, secret: str | bytes) -> None:
        """From now on `redact` removes it, also as Python, JSON or a URL would escape it, and each of its lines."""
        text = secret if isinstance(secret, str) else bytes(secret).decode(errors="replace")
        escaped = repr(secret)[repr(secret).index(repr(secret)[-1]) + 1 : -1]
        lines = [line.strip() for line in text.splitlines() if len(line.strip()) >= _SHORTEST_FRAGMENT]
        in_url = [quote(secret), quote(secret, safe=""), quote_plus(secret)]
        found = {text, text.strip(), escaped, json.dumps(text)[1:-1], *in_url, *lines}
        self._spellings.update(found - {""})

    def redact(self, text: str) -> str:
        spellings = sorted(self._spellings.copy(), key=len, reverse=True)
        if not spellings:
            return text
        text = re.sub(
            "|".join(map(re.escape, sorted([_HIDDEN_MARK, *spellings], key=len, reverse=True))), _HIDDEN_MARK, text
        )
        # The platform may have cut the text short in the middle of a secret.
        end = len(text.rstrip(".… \n"))
        for spelling in spellings:
            start = text.rfind(spelling[:_SHORTEST_FRAGMENT], 0, end)
            if len(spelling) > _SHORTEST_FRAGMENT and start >= 0 and spelling.startswith(text[start:end]):
                return text[:start] + _HIDDEN_MARK + text[end:]
        return text


KNOWN_SECRETS = Secrets()
"""Those that this notebook has read."""
