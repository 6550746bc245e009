"""A stage notebook runs elsewhere, and notes which secrets it fetched. Fetching them again lets this run hide them."""

import functools
import json

from ..run.context import Run


def hide_fetched_secrets(run: Run, notes: str) -> bool:
    """False if some cannot be hidden. `notes` is the file that stage/secret_notes.py writes."""
    try:
        text = run.files.read_text(notes)
        fetches = [] if text is None else json.loads(text)
    except Exception:
        return False
    all_hidden = True
    for fetch in fetches:
        try:
            read = functools.reduce(getattr, fetch["function"].split("."), run.host.utils)
            run.hide(read(*fetch["arguments"], **fetch["keywords"]))
        except Exception:
            all_hidden = False
    return all_hidden
