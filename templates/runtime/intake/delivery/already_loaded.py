"""Which of the waiting files have been loaded before."""

from ..definition import FileFormat
from .landing import LandedFile
from .ledger import IntakeLedger
from .loaded_files import LoadedFiles


def mark_repeats(
    files: list[LandedFile], ledger: IntakeLedger, loaded: LoadedFiles | None, last: str | None, file_format: FileFormat
) -> None:
    """A repeat has the content of `last`, the file loaded just before it; or, in an append, of the last with its name.

    A file that takes the place of another under its name is no repeat of a third.
    """
    for file in files:
        if file.outcome == "loaded" and file.verdict["rows"]:
            identity = file.verdict["identity"]
            earlier = ledger.standing_loads(loaded, file.name) if loaded else []
            is_resent = file_format.replaces_resent and bool(earlier)
            file.is_repeat = (identity == last and not is_resent) or (
                bool(earlier) and identity == earlier[-1].identity
            )
            last = last if file.is_repeat else identity
