"""A quarantined row keeps its file's place among all that have loaded the table, so a rebuild replays it there."""

from bisect import bisect_left
from dataclasses import dataclass
from decimal import Decimal

from ....run.context import parse_time
from ....run.step_definition import STEPS
from ..bronze import run_in_folder_name
from ..table_load import TableLoad
from ..table_writer import WriterRecords
from .origins import QuarantinedFile, QuarantineOrigins


@dataclass(frozen=True)
class FilePlace:
    sequence: Decimal
    """A file that brought the table no row has no number. It gets a fraction above that of the file before it."""
    identity: str
    is_verified: bool
    """Bronze shows that the file is as it was when it was loaded."""


class _UnknownOrder(Exception):
    pass


class FilePlaces:
    def __init__(self, table: TableLoad, origins: QuarantineOrigins) -> None:
        self._table, self._origins = table, origins
        self._loads = {writer: writer.bronze.numbered_loads() for writer in table.writers}
        self._own = {(load.name, load.run): number for number, load in self._loads[table.own].items()}

    def place_of(self, origin: QuarantinedFile) -> FilePlace | str:
        """Or why its rows cannot be given one."""
        own, loads = self._table.own, self._loads[self._table.own]
        assert origin.file
        identity = origin.file.as_read_by(own.format).verdict["identity"]
        if origin.run in own.ledger.rolled_back:
            return f"its file is no longer in {own.target.table}, as run {origin.run} was taken back"
        if number := self._own.get((origin.name, run_in_folder_name(origin.run))):
            return FilePlace(Decimal(number), loads[number].identity, loads[number].identity == identity)
        try:
            moment = self._moment_of(own, origin.run, origin.name)
            before = max(self._last_before(writer, moment) for writer in self._table.writers)
        except _UnknownOrder as run:
            return f"the result of run {run} is gone, so it is not known which files came after this one"
        earlier = [number for number in loads if number <= before]
        namesakes = [number for number in earlier if loads[number].name == origin.name and own.target.load == "append"]
        for number in [*namesakes[-1:], *earlier[-1:]]:  # for this part it was a repeat of one of these
            if loads[number].identity == identity:
                return FilePlace(Decimal(number), identity, True)
        if own.format.replaces_resent:
            return "no row of its file was loaded, and `resend: replace` could not take this one out again"
        return FilePlace(before + moment, identity, False)

    def _last_before(self, writer: WriterRecords, moment: Decimal) -> int:
        loads = self._loads[writer]
        numbers = sorted(loads)
        count = bisect_left(numbers, moment, key=lambda n: self._moment_of(writer, loads[n].run, loads[n].name))
        return numbers[count - 1] if count else 0

    def _moment_of(self, writer: WriterRecords, run: str, name: str) -> Decimal:
        """Below 1: the second at which the step took the file, and then its turn among that step's files."""
        taker, now = STEPS[writer.name].part_of or writer.name, self._table.step.run
        if run == now.id:
            started, files = now.results[taker].started_at or now.started_at, now.results[taker].files
        elif result := self._origins.result_of(run):
            step = next((step for step in result["steps"] if step["name"] == taker), None)
            started, files = (step and step["started_at"]) or result["started_at"], step["files"] if step else []
        else:
            raise _UnknownOrder(run)
        turn = next((turn for turn, file in enumerate(files) if file["name"] == name), 0)
        return Decimal(int(parse_time(started).timestamp()) * 10_000 + turn).scaleb(-14)
