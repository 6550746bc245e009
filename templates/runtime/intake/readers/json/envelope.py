"""JSON whose records lie under a key, as an API returns them. It is walked without holding more than a record."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....base.problem_text import advised
from ...findings import ERROR_COLUMNS, MAX_FILE_COLUMNS, UnreadableFile, shortened
from ...headings import heading_key, path_key
from ..text_file import count_line_ends
from .records import JSON_TOO_DEEP, MAX_JSON_DEPTH, JsonObject, JsonRecord, JsonStream, is_json_lines, json_start

WHOLE_FILE = "."
"""As `json.records`: the values at the top are the records, whatever they hold."""
_ERROR_KEYS = ("error", "errors")


def records_under(pieces: Iterator[str], path: str, notes: list[str]) -> Iterator[JsonRecord]:
    """Of each value at the top, as pages come one after another. The path may lead through arrays."""
    stream, wanted, was_found = JsonStream(pieces), f"{path_key(path)}.", False
    has_error = False

    def walk(here: str, depth: int) -> Iterator[JsonRecord]:
        nonlocal was_found, has_error
        if depth > MAX_JSON_DEPTH:
            raise UnreadableFile(JSON_TOO_DEEP, stream.line)
        was_found = was_found or here == wanted
        if stream.peek() == "[":
            is_empty = True
            for _ in stream.items():
                is_empty = False
                if here == wanted:
                    yield stream.value()
                elif wanted.startswith(here):
                    yield from walk(here, depth + 1)
                else:
                    stream.value()
            was_found = was_found or (is_empty and wanted.startswith(here))
        elif stream.peek() == "{" and here != wanted:
            for key in stream.members():
                has_error |= not here and first_step(key) in _ERROR_KEYS and stream.peek() in ("{", "[", '"')
                yield from walk(f"{here}{path_key(key)}.", depth + 1)
        elif (record := stream.value())[2] is not None and here == wanted:
            yield record

    pages, lacking, first_lacking = 0, 0, 0
    while stream.peek():
        line, was_found, has_error = stream.line, False, False
        yield from walk("", 0)
        pages += 1
        if not was_found:
            if has_error:
                raise UnreadableFile(f'this has an error in place of "{path}"; send the data', line, ERROR_COLUMNS)
            lacking, first_lacking = lacking + 1, first_lacking or line
    if lacking == pages:
        raise UnreadableFile(
            advised(f'the file has no "{path}"; rename it back', "to read from elsewhere, change json.records"),
            None,
            ERROR_COLUMNS,
        )
    if lacking:
        notes.append(f'{lacking} of the {pages} objects have no "{path}", the first on line {first_lacking}.')


@dataclass
class JsonArray:
    length: int
    fields: set[str]
    """The first steps of those that its objects have."""


def first_step(path: str) -> str:
    return heading_key(path.partition(".")[0])


def _read_json_array(stream: JsonStream) -> JsonArray:
    length, keys = 0, set[str]()
    for _ in stream.items():
        length += 1
        if isinstance(value := stream.value()[2], JsonObject) and len(keys) <= MAX_FILE_COLUMNS:
            keys.update(dict(value))
    return JsonArray(length, set(map(first_step, keys)))


@dataclass
class JsonEnvelope:
    """What a file that is one object holds."""

    fields: set[str] = field(default_factory=set)
    """The first steps of its own."""
    arrays: dict[str, JsonArray] = field(default_factory=dict)
    """Those that are empty or hold objects, by their paths."""
    reports_error: bool = False
    """Then an empty array in it is no delivery without records."""

    def read(self, stream: JsonStream, parent: str = "", depth: int = 0) -> None:
        if depth > MAX_JSON_DEPTH:
            raise UnreadableFile(JSON_TOO_DEEP, stream.line)
        for key in stream.members():
            if not depth and len(self.fields) <= MAX_FILE_COLUMNS:
                self.fields.add(first_step(key))
            is_error = not depth and first_step(key) in _ERROR_KEYS
            if stream.peek() == "{":
                self.reports_error |= is_error
                self.read(stream, f"{parent}{key}.", depth + 1)
            elif stream.peek() == "[":
                array = _read_json_array(stream)
                self.reports_error |= is_error and array.length > 0
                if (array.fields or not array.length) and len(self.arrays) < MAX_FILE_COLUMNS:
                    self.arrays[parent + key] = array
            else:
                value = stream.value()[2]
                self.reports_error |= is_error and value not in (None, False, "", "0")

    def records_path(self, needed: set[str], known: set[str]) -> str:
        """`known` are the first steps of the columns' paths, and `needed` those of the ones that are not optional."""
        own = known & self.fields
        if own and needed <= own:
            return WHOLE_FILE
        matches = {path: known & array.fields for path, array in self.arrays.items() if known & array.fields}
        fitting = [path for path, found in matches.items() if needed <= found]
        if len(fitting) > 1:
            names = shortened(" and ".join(f'"{path}"' for path in fitting))
            message = advised(
                f"{names} each hold records with the format's fields; send only one of them",
                "name one with json.records",
            )
            raise UnreadableFile(message, None, ERROR_COLUMNS)
        # Where none fits, the nearest, so that what it lacks can be named.
        nearest = max(fitting or matches, key=lambda path: len(matches[path]), default=None)
        if nearest is not None and (fitting or len(matches[nearest]) > len(own)):
            return nearest
        is_without_records = needed and not own and not any(array.length for array in self.arrays.values())
        return next(iter(self.arrays), WHOLE_FILE) if is_without_records and not self.reports_error else WHOLE_FILE


def json_envelope(pieces: Iterator[str]) -> JsonEnvelope:
    """An empty one, unless the file is one object."""
    start, pieces = json_start(pieces)
    stream, envelope = JsonStream(pieces), JsonEnvelope()
    if stream.peek() == "{" and not (is_json_lines(start) and count_line_ends(start.strip())):
        envelope.read(stream)
    return JsonEnvelope() if stream.peek() else envelope
